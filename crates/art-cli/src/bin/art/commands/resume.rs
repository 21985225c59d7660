//! `art resume`

use art_agent::{Decision, RunSettings, Threads};
use art_core::{Approval, Error, ErrorKind, journal::Suspension};
use art_runtime::{Config, Runtime};
use serde::Deserialize;

use crate::{
    args::Global,
    connect,
    exit::{Exit, Failure},
    session::{Invocation, Session},
    terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The thread whose last run goes on, with the model, tools and directory that it had
    thread: String,
    /// Let the suspended call run
    #[arg(long, group = "answer")]
    approve: bool,
    /// Refuse the suspended call
    #[arg(long, group = "answer")]
    deny: bool,
    /// Words for the model, with either answer
    #[arg(long, value_name = "TEXT", requires = "answer")]
    reason: Option<String>,
    /// Approve every further tool call
    #[arg(short, long)]
    yes: bool,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let thread = Threads::new(Runtime::new(global.load_config()?)?.journal().await?).get(args.thread.as_str());
    let refuse = |why: &str| Error::new(ErrorKind::InvalidState, format!("thread {} {why}", args.thread));
    let start = thread.last_run().await?.ok_or_else(|| refuse("has had no run"))?;
    let mut invocation = Invocation::deserialize(&start.host)
        .ok()
        .filter(|stored| stored.directory.is_absolute())
        .ok_or_else(|| refuse("was run by another program, whose tools `art` does not have"))?;
    invocation.yes |= args.yes;

    let decision = match thread.suspension().await? {
        Some(open) => decide(&args, &open, global).await.map(|decision| (open.id, decision)),
        None if args.approve || args.deny => return Err(refuse("is not waiting for a decision").into()),
        None => None,
    };
    let mut config = Config::load(global.config.as_deref().or(invocation.config.as_deref()))?;
    (config.tools, config.retries) = (invocation.tools.clone(), invocation.retries);
    config.fallback.clone_from(&invocation.fallback);
    let session = Session::open(&connect::runtime(config)?, start.model, RunSettings::default(), invocation).await?;
    let mut run = session.agent.resume(thread.id());
    if let Some((id, decision)) = decision {
        run = run.decision(id, decision);
    }
    let streams = terminal::streams(global.json) && start.settings.get("output_schema").is_none();
    super::run::finish(session, run, streams, global).await
}

async fn decide(args: &Args, open: &Suspension, global: &Global) -> Option<Decision> {
    let approved = match (args.approve, args.deny) {
        (true, _) => true,
        (_, true) => false,
        _ if args.yes => true,
        _ if global.json || !terminal::can_ask() => return None,
        _ => match terminal::ask_about(&open.request).await? {
            Approval::Suspend => return None,
            answer => !matches!(answer, Approval::Deny(_)),
        },
    };
    let decision = if approved { Decision::approve() } else { Decision::deny() };
    Some(args.reason.iter().fold(decision, Decision::with_reason))
}
