//! `art resume`

use art_agent::{Decision, RunSettings, Threads};
use art_core::{Approval, Error, ErrorKind, ProviderConfig, journal::Suspension};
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
    /// The suspension that the answer is for; if the thread waits on another, it is refused
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    /// Words for the model, with either answer
    #[arg(long, value_name = "TEXT", requires = "answer")]
    reason: Option<String>,
    /// Approve every further tool call
    #[arg(short, long)]
    yes: bool,
    /// The provider's address, if the run was given one with a query or a password, which are not stored
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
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

    let answered = match thread.suspension().await? {
        Some(open) if args.id.as_ref().is_some_and(|id| *id != open.id) => {
            let named = args.id.as_deref().unwrap_or_default();
            return Err(refuse(&format!("is waiting for a decision on {}, not on {named}", open.id)).into());
        }
        Some(open) => answer(&args, &open, global).await.map(|answer| (open, answer)),
        None if args.approve || args.deny || args.id.is_some() => {
            return Err(refuse("is not waiting for a decision").into());
        }
        None => None,
    };
    let mut config = Config::load(global.config.as_deref().or(invocation.config.as_deref()))?;
    (config.tools, config.retries) = (invocation.tools.clone(), invocation.retries);
    config.fallback.clone_from(&invocation.fallback);
    let runtime = connect::runtime(config)?;
    let model = with_whole_address(&runtime, start.model, args.base_url.as_deref());
    let session = Session::open(&runtime, model.clone(), RunSettings::default(), invocation).await?;
    let mut run = session.agent.resume(thread.id());
    if args.base_url.is_some() {
        run = run.model(model);
    }
    if let Some((open, answer)) = answered {
        if answer == Approval::AllowForSession {
            session.allow_always(thread.id(), &open.request).await;
        }
        run = run.decision(open.id, decision(answer, args.reason));
    }
    let streams = terminal::streams(global.json) && start.settings.get("output_schema").is_none();
    super::run::finish(session, run, streams, global).await
}

/// A stored address has lost its password and query. The flag has them, or the provider's own address may.
fn with_whole_address(runtime: &Runtime, stored: ProviderConfig, flag: Option<&str>) -> ProviderConfig {
    let registered = runtime.provider(stored.provider_name()).ok().map(|provider| &provider.options);
    let registered = registered.filter(|options| options.has_address_of(stored.options()));
    match flag.or(registered.and_then(|options| options.base_url.as_deref())) {
        Some(url) => stored.clone().with_options(stored.options().clone().with_base_url(url)),
        None => stored,
    }
}

fn decision(answer: Approval, reason_flag: Option<String>) -> Decision {
    let (mut decision, typed_reason) = match answer {
        Approval::Deny(reason) => (Decision::deny(), reason),
        _ => (Decision::approve(), None),
    };
    decision.reason = typed_reason.or(reason_flag);
    decision
}

/// `None` leaves the run suspended.
async fn answer(args: &Args, open: &Suspension, global: &Global) -> Option<Approval> {
    match (args.approve || args.yes, args.deny) {
        (_, true) => Some(Approval::Deny(None)),
        (true, _) => Some(Approval::AllowOnce),
        _ if global.json || !terminal::can_ask() => None,
        _ => terminal::ask_about(&open.request).await.filter(|answer| *answer != Approval::Suspend),
    }
}
