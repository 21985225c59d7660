//! `art replay`

use art_agent::{RunError, Threads};
use art_runtime::Runtime;

use crate::{
    args::Global,
    exit::{Exit, Failure},
    terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The thread. No model is called and no tool runs
    thread: String,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let thread = Threads::new(Runtime::new(global.load_config()?)?.journal().await?).get(args.thread);
    let result = art_agent::replay(thread.id(), &thread.records().await?).unwrap_or_else(RunError::into_result);
    terminal::report(&result, global.json, false)
}
