//! `art run`

use std::time::Duration;

use art_agent::{Run, RunResult};
use art_core::ErrorKind;

use crate::{
    args::{Global, Question, SessionArgs},
    exit::{Exit, Failure},
    family, input,
    interrupt::Interrupt,
    session::Session,
    terminal,
};

const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// The result, and whether its answer is on the screen already.
type Outcome = Result<(RunResult, bool), Failure>;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    question: Question,
    /// Run once: the same key on the same thread continues that run, or gives its result
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let message = input::message(&args.question)?;
    input::warn_of_ignored_pipe(&args.question, args.session.generation.schema.as_deref());
    // On a thread, a PES agent takes an empty prompt to mean "go on with the list".
    if args.session.agent.thread.is_none() {
        input::require_text(&message)?;
    }
    let schema = input::schema(args.session.generation.schema.as_deref())?;
    let session = Session::from_flags(global, &args.session).await?;
    let thread = match &args.session.agent.thread {
        Some(id) => Some(family::current_version(session.agent.threads(), id).await?),
        None => None,
    };
    let new_run = || {
        let mut run = session.run(message.clone())?;
        if let Some(thread) = &thread {
            run = run.thread(thread);
        }
        if let Some(key) = &args.key {
            run = args.session.agent.limits.replace(run.key(key.as_str()));
        }
        if let Some(schema) = &schema {
            run = run.output(schema.clone());
        }
        Ok(run)
    };
    // JSON is printed once it is valid.
    let streams = terminal::streams(global.json) && schema.is_none() && !session.has_schema;
    let outcome = match args.key {
        Some(_) => drive_when_free(&session, new_run, streams).await,
        None => session.drive(new_run()?, streams).await,
    };
    finish(session, outcome, global).await
}

/// Waits while another process has the thread, since that may be the first try with the same key.
async fn drive_when_free(session: &Session, new_run: impl Fn() -> Result<Run, Failure>, streams: bool) -> Outcome {
    let (journal, interrupt) = (session.agent.threads().journal(), Interrupt::listen());
    let mut was_free = false;
    loop {
        let (result, was_shown) = session.drive(new_run()?, streams).await?;
        if result.error.as_ref().is_none_or(|error| error.kind() != ErrorKind::ThreadBusy) {
            return Ok((result, was_shown));
        }
        // The holder may have just left. Refused twice with no holder, the obstacle is a run that waits.
        let is_free = !journal.is_claimed(&result.thread_id).await?;
        if is_free && was_free {
            return Ok((result, was_shown));
        }
        was_free = is_free;
        while journal.is_claimed(&result.thread_id).await? {
            if tokio::time::timeout(LOOK_AGAIN, interrupt.token.cancelled()).await.is_ok() {
                return Ok((result, was_shown));
            }
        }
    }
}

pub(super) async fn finish(session: Session, outcome: Outcome, global: &Global) -> Result<Exit, Failure> {
    session.close().await;
    let (result, was_shown) = outcome?;
    terminal::report(&result, global.json, was_shown)
}
