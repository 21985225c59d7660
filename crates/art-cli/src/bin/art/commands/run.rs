//! `art run`

use art_agent::Run;

use crate::{
    args::{Global, Question, SessionArgs},
    exit::{Exit, Failure},
    input,
    session::Session,
    terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    question: Question,
    #[command(flatten)]
    session: SessionArgs,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let message = input::message(&args.question)?;
    // On a thread, a PES agent takes an empty prompt to mean "go on with the list".
    if args.session.agent.thread.is_none() {
        input::require_text(&message)?;
    }
    let schema = input::schema(args.session.generation.schema.as_deref())?;
    let session = Session::from_flags(global, &args.session).await?;
    let mut run = session.run(message)?;
    if let Some(thread) = args.session.agent.thread {
        run = run.thread(thread);
    }
    // JSON is printed once it is valid.
    let streams = terminal::streams(global.json) && schema.is_none() && !session.has_schema;
    finish(session, schema.into_iter().fold(run, Run::output), streams, global).await
}

pub(super) async fn finish(session: Session, run: Run, streams: bool, global: &Global) -> Result<Exit, Failure> {
    let outcome = session.drive(run, streams).await;
    session.close().await;
    let (result, was_shown) = outcome?;
    terminal::report(&result, global.json, was_shown)
}
