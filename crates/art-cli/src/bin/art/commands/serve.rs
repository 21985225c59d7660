//! `art serve` and `art mcp serve`

use std::{collections::HashMap, net::SocketAddr, num::NonZeroU32, path::PathBuf, time::Duration};

use art_agent::AgentBuilder;
use art_core::{Approval, ToolContext};
use art_host::{Host, HostBuilder};
use art_runtime::{Config, Recipe, Runtime, Toolbox};
use art_serve::Service;
use serde_json::json;

use crate::{
    args::{Connection, Global, seconds, tool_names},
    connect,
    exit::{Exit, Failure},
    interrupt::Interrupt,
    terminal,
};

const TOKEN: &str = "ART_SERVE_TOKEN";
/// An MCP client kills a server that does not end soon after its input.
const STDIO_GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen; anything but loopback needs a token in ART_SERVE_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7979")]
    listen: SocketAddr,
    /// A host name to answer to besides localhost; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Another site whose pages may send requests, such as http://localhost:3000; repeatable
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Send clients the model's hidden thinking, which may quote the system prompt
    #[arg(long)]
    show_thinking: bool,
    /// How many requests that change something may come in a minute [default: no limit]
    #[arg(long, value_name = "N")]
    requests_per_minute: Option<NonZeroU32>,
    /// How many event streams may be open [default: 10000]
    #[arg(long, value_name = "N")]
    max_streams: Option<usize>,
    /// How long the runs in hand get when it is told to end [default: 20]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    grace: Option<Duration>,
    #[command(flatten)]
    agents: HostArgs,
}

#[derive(clap::Args)]
pub(crate) struct HostArgs {
    /// Approve every tool call. Without it a call that needs approval waits for a person
    #[arg(short, long)]
    yes: bool,
    /// The built-in tools of the agents that name none [default: calculator,read_file,list_directory]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let config = global.load_config()?;
    let token = connect::token(&config, TOKEN)?.map(str::to_owned);
    if token.is_none() && !args.listen.ip().to_canonical().is_loopback() {
        return Err(Failure::usage(format!(
            "other machines can reach {}, so it needs a token; set {TOKEN}",
            args.listen
        )));
    }
    allow_many_open_files();
    let interrupt = Interrupt::listen();
    let (host, toolbox) = open_host(config, &args.agents).await?;
    let serving = async {
        let server = service(host.clone(), token, &args)?.bind(args.listen).await?;
        let url = format!("http://{}", server.address());
        match global.json {
            true => terminal::print_json(&json!({"url": url}))?,
            false => terminal::note(&format!("The chat is at {url} (Ctrl-C stops it)")),
        }
        server.serve(&interrupt.token).await?;
        Ok(Exit::Success)
    };
    let outcome = serving.await;
    host.shutdown(Duration::ZERO).await;
    toolbox.close().await;
    outcome
}

pub(crate) async fn on_stdio(args: HostArgs, global: &Global) -> Result<Exit, Failure> {
    let interrupt = Interrupt::listen();
    let (host, toolbox) = open_host(global.load_config()?, &args).await?;
    let service = Service::builder(host.clone()).build()?;
    let outcome = tokio::select! {
        outcome = service.serve_mcp_on_stdio() => outcome,
        () = interrupt.token.cancelled() => Ok(()),
    };
    host.shutdown(STDIO_GRACE).await;
    toolbox.close().await;
    Ok(outcome.map(|()| Exit::Success)?)
}

fn service(host: Host, token: Option<String>, args: &Args) -> Result<Service, Failure> {
    let mut service = Service::builder(host).show_thinking(args.show_thinking);
    if let Some(token) = token {
        service = service.token(token);
    }
    for name in &args.allow_host {
        service = service.allow_host(name);
    }
    for origin in &args.allow_origin {
        service = service.allow_origin(origin);
    }
    if let Some(rate) = args.requests_per_minute {
        service = service.requests_per_minute(rate.get());
    }
    if let Some(streams) = args.max_streams {
        service = service.max_streams(streams);
    }
    if let Some(grace) = args.grace {
        service = service.grace(grace);
    }
    Ok(service.build()?)
}

async fn open_host(mut config: Config, args: &HostArgs) -> Result<(Host, Toolbox), Failure> {
    config.tools = args.tools.as_deref().map(tool_names).or(config.tools);
    let config = connect::for_all_agents(config, &args.connection)?;
    let directory =
        std::env::current_dir().map_err(|error| Failure::usage(format!("no working directory: {error}")))?;
    let approver = if args.yes { Approval::AllowOnce } else { Approval::Suspend };
    let policy = ToolContext::new().with_working_directory(&directory).with_approver(approver);
    let journal = Runtime::new(config.clone())?.store().await?;
    let equip = |_: &str, agent: AgentBuilder| agent.tool_context(policy.clone());
    let (host, runtime, toolbox) = connect::builder(config).host(journal, &directory, equip).await?;
    toolbox.warnings().iter().for_each(|warning| terminal::warn(warning));
    Ok((with_recipes(host, &runtime, directory, args.yes)?.build()?, toolbox))
}

/// Has each run store how it was made. Then `art resume` can continue it, and no other server does so in another
/// directory, or with a `--yes` that the run did not have.
fn with_recipes(host: HostBuilder, runtime: &Runtime, directory: PathBuf, yes: bool) -> Result<HostBuilder, Failure> {
    let config = runtime.config().clone();
    let mut recipes = HashMap::new();
    for (name, table) in &config.agents {
        let model = table.model.clone().map_or_else(|| runtime.default_model(), Ok)?;
        let mut recipe = Recipe::new(&config, Some(name), &model, &directory)?;
        recipe.approves_all = yes;
        recipe.is_served = true;
        recipes.insert(name.clone(), recipe.to_json()?);
    }
    Ok(host.host_data(move |agent| recipes.get(agent).cloned().unwrap_or_default()).adopt(move |data, run| {
        let recipe = Recipe::from_json(data).filter(|recipe| recipe.suits(&config, &directory))?;
        Some(if recipe.approves_all { run } else { run.tool_context(|policy| policy.with_approver(Approval::Suspend)) })
    }))
}

/// Each chat at work takes three files, and a shell often allows only 1,024.
fn allow_many_open_files() {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
        let raised = getrlimit(RLIMIT_NOFILE)
            .and_then(|(soft, hard)| setrlimit(RLIMIT_NOFILE, soft.max(hard.min(65_536)), hard));
        if let Err(error) = raised {
            tracing::warn!(%error, "the limit on open files cannot be raised");
        }
    }
}
