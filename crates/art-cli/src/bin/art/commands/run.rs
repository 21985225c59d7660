//! `art run`

use std::time::Duration;

use art_agent::Run;
use art_core::ErrorKind;

use crate::{
    args::{Global, Question, SessionArgs},
    exit::{Exit, Failure},
    family, input,
    interrupt::Interrupt,
    session::{RunOutcome, Session},
    terminal,
};

const LOOK_AGAIN: Duration = Duration::from_millis(200);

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
            run = args.session.agent.limits.override_stored(run.key(key.as_str()));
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
async fn drive_when_free(
    session: &Session,
    new_run: impl Fn() -> Result<Run, Failure>,
    streams: bool,
) -> Result<RunOutcome, Failure> {
    let journal = session.agent.threads().journal();
    let interrupt = Interrupt::listen();
    let mut was_free = false;
    loop {
        let outcome = session.drive(new_run()?, streams).await?;
        let result = &outcome.result;
        if result.error.as_ref().is_none_or(|error| error.kind() != ErrorKind::ThreadBusy) {
            return Ok(outcome);
        }
        // The holder may have just left. Two refusals with no holder mean that a suspended run has the thread.
        let is_free = !journal.is_claimed(&result.thread_id).await?;
        if is_free && was_free {
            return Ok(outcome);
        }
        was_free = is_free;
        while journal.is_claimed(&result.thread_id).await? {
            if tokio::time::timeout(LOOK_AGAIN, interrupt.token.cancelled()).await.is_ok() {
                return Ok(outcome);
            }
        }
    }
}

pub(super) async fn finish(
    session: Session,
    outcome: Result<RunOutcome, Failure>,
    global: &Global,
) -> Result<Exit, Failure> {
    session.close().await;
    let RunOutcome { result, was_shown } = outcome?;
    terminal::report(&result, global.json, was_shown)
}
