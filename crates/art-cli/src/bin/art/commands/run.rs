//! `art run`

use art_agent::Run;

use crate::{
    args::{AgentArgs, Connection, Generation, Global, Question},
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
    connection: Connection,
    #[command(flatten)]
    generation: Generation,
    #[command(flatten)]
    agent: AgentArgs,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let message = input::message(&args.question)?;
    // On a thread, a PES agent takes an empty prompt to mean "go on with the list".
    if args.agent.thread.is_none() {
        input::require_text(&message)?;
    }
    let schema = input::schema(args.generation.schema.as_deref())?;
    let session = Session::from_flags(global, &args.connection, &args.generation, &args.agent).await?;
    let mut run = session.agent.run(message);
    if let Some(thread) = args.agent.thread {
        run = run.thread(thread);
    }
    // JSON is printed once it is valid.
    let streams = terminal::streams(global.json) && schema.is_none();
    finish(session, schema.into_iter().fold(run, Run::output), streams, global).await
}

pub(super) async fn finish(session: Session, run: Run, streams: bool, global: &Global) -> Result<Exit, Failure> {
    let outcome = session.drive(run, streams).await;
    session.close().await;
    let (result, was_shown) = outcome?;
    terminal::report(&result, global.json, was_shown)
}
