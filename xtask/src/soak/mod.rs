//! `cargo xtask soak`: workers are killed and Redis crashes, and every job must still end exactly once.

pub(crate) mod bench;
mod desk;
mod fleet;
mod model;
mod postgres;
mod redis;
mod runs;
mod server;
pub(crate) mod servers;
mod steps;

use std::time::Duration;

use anyhow::Result;

use self::fleet::Options;

const WORKERS: usize = 3;
const KILLS: usize = 20;
const TIME_LIMIT: Duration = Duration::from_secs(900);
const MODEL_TIME: Duration = Duration::from_millis(50);
/// There are more attempts than kills. These come as often as a lease ends, so one job can be struck by many in a row.
const WORKER_ARGUMENTS: [&str; 6] = ["--concurrency", "32", "--lease-secs", "2", "--max-attempts", "25"];
/// Never rewritten, the append-only file is a record of every write that took effect.
const PERSISTENCE: [&str; 4] = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"];

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments)?;
    let jobs = options.jobs.unwrap_or(20_000);
    steps::soak(&options, jobs)?;
    runs::soak(&options, jobs.div_ceil(10))
}
