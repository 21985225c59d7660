//! `art jobs submit`

use art_core::ProviderConfig;
use art_queue::{Client, Job};
use art_runtime::Config;

use super::{Waiting, print_id, show};
use crate::{
    args::{Global, Question, tool_names},
    exit::{Exit, Failure},
    input, terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to ask; - reads standard input
    prompt: String,
    /// Which agent runs: loop, pes, or a named one of the workers [default: the thread's named agent, else loop]
    ///
    /// `step` is one reasoning step as Savant submits it.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model, of a provider that the workers have [default: theirs]
    #[arg(short, long, value_name = "PROVIDER:MODEL")]
    model: Option<ProviderConfig>,
    /// Send the key in this variable with the job, for the worker to use instead of its own
    #[arg(long, value_name = "VARIABLE", requires = "model")]
    key_from: Option<String>,
    /// Instructions to add to the prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Those of the workers' tools that a run may use, or the names that a step may pick
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Continue this thread in Redis; it is created on first use
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// The model turns that a loop run may use, up to the workers' own limit
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// Have the worker POST the result here
    #[arg(long, value_name = "URL")]
    callback: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub(super) async fn run(args: Args, config: &Config, queue: &Client, global: &Global) -> Result<Exit, Failure> {
    let id = queue.submit(&job(&args, config)?).await?;
    let Some(limit) = args.waiting.limit() else { return print_id(&id, global) };
    terminal::note(&format!("Queued as {id}."));
    show::result(&id, &queue.wait(&id, limit).await?, global)
}

fn job(args: &Args, config: &Config) -> Result<Job, Failure> {
    let message = input::message(&Question { prompt: args.prompt.clone(), attach: Vec::new() })?;
    input::require_text(&message)?;
    let mut job = match args.agent.as_deref() {
        Some("step") if args.thread.is_some() || args.max_iterations.is_some() => {
            return Err(Failure::usage("--thread and --max-iterations are for whole runs, not for a step"));
        }
        Some("step") => Job::step(message.text()),
        agent => Job::run(message.text()).with_field("agent", agent).with_field("max_iterations", args.max_iterations),
    };
    if let Some(variable) = &args.key_from {
        let unset = || Failure::usage("the variable that --key-from names is not set");
        job = job.with_api_key(config.variable(variable).ok_or_else(unset)?);
    }
    job = args.model.iter().fold(job, Job::with_model);
    job = args.system.iter().fold(job, Job::with_instructions);
    job = args.tools.as_deref().map(tool_names).into_iter().fold(job, Job::with_tools);
    job = args.thread.as_deref().into_iter().fold(job, Job::with_thread);
    Ok(args.callback.iter().fold(job, Job::with_callback))
}
