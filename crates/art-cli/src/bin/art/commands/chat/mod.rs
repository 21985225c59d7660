//! `art chat`

use art_agent::{Run, RunStatus};
use art_core::ThreadId;

use crate::{
    args::{Global, SessionArgs},
    exit::{Exit, Failure},
    family, input,
    interrupt::termination,
    session::Session,
    terminal::{self, Line, LineEditor},
};

pub(crate) async fn run(args: SessionArgs, global: &Global) -> Result<Exit, Failure> {
    if global.json {
        return Err(Failure::usage("a chat has no JSON form; use `art run --json --thread ID` for each turn"));
    }
    let editor = LineEditor { history: Some(global.load_config()?.home()?.join("chat-history")) };
    let session = Session::from_flags(global, &args).await?;
    let outcome = converse(&session, &editor, &args).await;
    session.close().await;
    outcome
}

async fn converse(session: &Session, editor: &LineEditor, args: &SessionArgs) -> Result<Exit, Failure> {
    let schema = input::schema(args.generation.schema.as_deref())?;
    let thread = match &args.agent.thread {
        Some(id) => family::current_version(session.agent.threads(), id).await?,
        None => ThreadId::generate(),
    };
    let streams = terminal::streams(false) && schema.is_none() && !session.has_schema;
    terminal::note(&format!("Thread {thread}. Ctrl-C stops an answer; Ctrl-D or /exit ends the chat."));
    let mut exit = Exit::Success;
    while !termination().is_cancelled() {
        let text = match editor.read("> ").await {
            Line::Text(text) if matches!(text.trim(), "/exit" | "/quit") => break,
            Line::Text(text) if !text.trim().is_empty() => text,
            Line::Closed => break,
            _ => continue,
        };
        let run = schema.iter().cloned().fold(session.run(text)?.thread(&thread), Run::output);
        let (result, was_shown) = session.drive(run, streams).await?;
        if result.status == RunStatus::Cancelled {
            terminal::note("(stopped)");
            continue;
        }
        exit = terminal::report(&result, false, was_shown)?;
        if exit == Exit::Suspended {
            return Ok(exit);
        }
    }
    // A person has seen each failure; a script needs the last turn's status.
    Ok(if terminal::can_ask() { Exit::Success } else { exit })
}
