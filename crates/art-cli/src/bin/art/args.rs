//! The options that several commands share.

use std::{path::PathBuf, time::Duration};

use art_agent::{AgentKind, Budget, Run, RunSettings};
use art_core::{Effort, ProviderConfig, Reasoning, Result};
use art_runtime::Config;
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// Print one JSON object, also on failure
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// The configuration file [default: ART_CONFIG, else art.toml in ART_HOME]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

impl Global {
    pub(crate) fn load_config(&self) -> Result<Config> {
        Config::load(self.config.as_deref())
    }
}

/// Which model is called, and how hard ART tries.
#[derive(Args)]
#[command(next_help_heading = "Model")]
pub(crate) struct Connection {
    /// The model, such as ollama:qwen3:8b [default: ART_MODEL, the configuration, else the embedded one]
    #[arg(short, long, value_name = "PROVIDER:MODEL")]
    pub(crate) model: Option<ProviderConfig>,
    /// Where that model's provider is, spelled as the vendor's SDK takes it
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    /// A model to try when the one before fails; repeatable
    #[arg(long, value_name = "PROVIDER:MODEL")]
    pub(crate) fallback: Vec<ProviderConfig>,
    /// Further attempts after a transient failure [default: 2]
    #[arg(long, value_name = "N")]
    pub(crate) retries: Option<u32>,
    /// The longest silence, also before the first byte
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    pub(crate) idle_timeout: Option<Duration>,
}

/// What the model is asked for.
#[derive(Args)]
#[command(next_help_heading = "Reply")]
pub(crate) struct Generation {
    /// The system prompt [default: the configured one; else for `run` and `chat`, the date and the folder]
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// How freely the model samples
    #[arg(long, value_name = "T", value_parser = temperature)]
    temperature: Option<f64>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// Makes sampling repeatable, where the provider can
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How much the model may think: off, minimal, low, medium, high, xhigh, max, or a number of tokens
    #[arg(long, value_name = "EFFORT", value_parser = reasoning)]
    reasoning: Option<Reasoning>,
    /// Ask the provider for whole replies
    #[arg(long)]
    no_stream: bool,
    /// Ask for JSON that is valid against this JSON Schema
    #[arg(long, value_name = "FILE")]
    pub(crate) schema: Option<PathBuf>,
}

impl Generation {
    pub(crate) fn apply(&self, settings: &mut RunSettings) {
        let params = &mut settings.params;
        params.temperature = self.temperature;
        params.max_tokens = self.max_tokens;
        params.seed = self.seed;
        params.reasoning = self.reasoning.clone().or(params.reasoning.take());
        settings.stream = Some(!self.no_stream);
        if let Some(system) = &self.system {
            settings.system_prompt.clone_from(system);
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = None)]
pub(crate) struct Question {
    /// What to ask; - reads standard input
    pub(crate) prompt: String,
    /// Add a picture, a PDF or a text file; - is standard input. Repeatable
    #[arg(long, value_name = "FILE")]
    pub(crate) attach: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Agent")]
pub(crate) struct AgentArgs {
    /// Which agent runs: loop, pes, or a name from the configuration [default: the thread's named agent, else loop]
    ///
    /// loop calls the model and its tools in turn. pes plans, executes the steps, then synthesises the answer.
    #[arg(long, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    /// The built-in tools to offer [default: calculator,read_file,list_directory]
    ///
    /// The others are search_files, write_file, patch_file, shell and http_fetch. An empty list offers none.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) tools: Option<Vec<String>>,
    /// Approve every tool call. Without it a terminal asks, and anything else suspends the run
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Continue this thread; it is created on first use
    #[arg(long, value_name = "ID")]
    pub(crate) thread: Option<String>,
    #[command(flatten)]
    pub(crate) limits: Limits,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// The model turns that a run may use, or with --agent pes each step [default: 10, or 5]
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// Stop when the run has used this many tokens
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Stop when the run has made this many tool calls
    #[arg(long, value_name = "N")]
    budget_tool_calls: Option<u64>,
    /// Stop when the run has taken this long
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    budget_secs: Option<Duration>,
    /// Stop when the run has cost this many US dollars; each of its models needs a price
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget_usd: Option<f64>,
}

impl AgentArgs {
    pub(crate) fn apply(&self, settings: &mut RunSettings) {
        if self.agent.as_deref() == Some("pes") {
            settings.agent = AgentKind::Pes;
        }
        self.limits.apply(settings);
    }
}

impl Limits {
    fn apply(&self, settings: &mut RunSettings) {
        settings.max_iterations = self.max_iterations.or(settings.max_iterations);
        settings.execution.calls_per_step = self.max_iterations.or(settings.execution.calls_per_step);
        let budget = &mut settings.budget;
        budget.tokens = self.budget_tokens.or(budget.tokens);
        budget.tool_calls = self.budget_tool_calls.or(budget.tool_calls);
        budget.time = self.budget_secs.or(budget.time);
        budget.usd = self.budget_usd.or(budget.usd);
    }

    /// For a run that has begun, whose stored limits would hold otherwise.
    pub(crate) fn override_stored(&self, mut run: Run) -> Run {
        if let Some(turns) = self.max_iterations {
            run = run.max_iterations(turns);
        }
        let mut budget = Budget::new();
        budget.tokens = self.budget_tokens;
        budget.tool_calls = self.budget_tool_calls;
        budget.time = self.budget_secs;
        budget.usd = self.budget_usd;
        run.budget(budget)
    }
}

/// The options of `run` and `chat`.
#[derive(Args)]
pub(crate) struct SessionArgs {
    #[command(flatten)]
    pub(crate) connection: Connection,
    #[command(flatten)]
    pub(crate) generation: Generation,
    #[command(flatten)]
    pub(crate) agent: AgentArgs,
}

/// The names in a `--tools` list, which may be empty or spaced.
pub(crate) fn tool_names(list: &[String]) -> Vec<String> {
    list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse::<f64>().ok().filter(|&seconds| seconds > 0.0 && seconds <= YEAR);
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above 0, a year at most")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0).ok_or("expected a number above 0, such as 0.50")
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).ok_or("expected a number, 0 or more")
}

fn reasoning(text: &str) -> Result<Reasoning, &'static str> {
    let efforts = [Effort::Minimal, Effort::Low, Effort::Medium, Effort::High, Effort::Xhigh, Effort::Max];
    match efforts.into_iter().find(|effort| effort.as_str() == text) {
        Some(effort) => Ok(Reasoning::Effort(effort)),
        None if text == "off" => Ok(Reasoning::Off),
        None => text
            .parse()
            .map(Reasoning::Budget)
            .map_err(|_| "expected off, minimal, low, medium, high, xhigh, max or a number"),
    }
}
