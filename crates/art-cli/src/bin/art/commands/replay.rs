//! `art replay`

use art_agent::{RunError, RunStatus, Threads};
use art_core::{Error, ErrorKind, ThreadId, journal::Record};
use art_runtime::Runtime;

use crate::{
    args::Global,
    exit::{Exit, Failure},
    family, terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The thread, whose children are replayed too. No model is called and no tool runs
    thread: String,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let threads = Threads::new(Runtime::new(global.load_config()?)?.store().await?);
    let thread = threads.get(args.thread);
    let records = thread.records().await?;
    let mut result = art_agent::replay(thread.id(), &records).unwrap_or_else(RunError::into_result);
    if !result.error.as_ref().is_some_and(is_divergence) {
        let children = family::descendants(&**threads.journal(), &records).await?;
        if let Some(error) = children.iter().find_map(|(child, records)| divergence_of_child(child, records)) {
            result.status = RunStatus::Error;
            result.error = Some(error);
        }
    }
    terminal::report(&result, global.json, false)
}

/// Any other failure of a child is one that it really had, and its parent has dealt with.
fn divergence_of_child(child: &ThreadId, records: &[Record]) -> Option<Error> {
    let error = art_agent::replay(child, records).err().map(Error::from).filter(is_divergence)?;
    Some(error.map_message(|why| format!("in the child thread {child}: {why}")))
}

fn is_divergence(error: &Error) -> bool {
    error.kind() == ErrorKind::Diverged
}
