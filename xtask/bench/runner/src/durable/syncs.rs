//! Counts the syncs of a lone run. The runner starts itself under strace, so that the server is traced too.

use std::{
    env, fs,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use workload::durable::{Cost, Job};

use super::System;

const RUNS: usize = 10;

/// What `runner --once SYSTEM` does: a few runs on a fresh store. It prints their cost.
pub fn once(system: System) -> Result<()> {
    let store = system.fresh_store()?;
    println!("{}", serde_json::to_string(&system.measure(&Job::new(&store.location(), RUNS))?)?);
    Ok(())
}

pub fn per_step(system: System) -> Result<f64> {
    let log = NamedTempFile::new()?;
    let mut strace = Command::new("strace");
    strace.args(["-f", "--seccomp-bpf", "-ttt", "-e", "trace=fsync,fdatasync", "-o"]).arg(log.path());
    strace.arg(env::current_exe()?).args(["--once", system.name()]).stderr(Stdio::inherit());
    let output = strace.output().context("strace cannot be started")?;
    ensure!(output.status.success(), "{} failed under strace ({})", system.name(), output.status);

    let cost: Cost = serde_json::from_slice(&output.stdout)?;
    let timed = cost.began_at..=cost.began_at + cost.wall_seconds;
    let syncs =
        fs::read_to_string(log.path())?.lines().filter_map(time_of_sync).filter(|at| timed.contains(at)).count();
    let per_step = syncs as f64 / Job::new("", RUNS).all_steps() as f64;
    ensure!(per_step >= 2.0, "{} syncs {per_step:.2} times a step, too seldom for a reply and a result", system.name());
    Ok(per_step)
}

/// From a line such as `4711 1798200000.123456 fdatasync(5) = 0`.
fn time_of_sync(line: &str) -> Option<f64> {
    let mut words = line.split_whitespace().skip(1);
    let (time, call) = (words.next()?, words.next()?);
    if call.starts_with("fsync(") || call.starts_with("fdatasync(") { time.parse().ok() } else { None }
}
