//! `cargo xtask soak`: workers are killed and Redis crashes, and every job must still end exactly once.

pub(crate) mod bench;
mod fleet;
mod model;
mod redis;

use std::{collections::HashMap, fs, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::fleet::{Fleet, Options, Process};

const WORKERS: usize = 3;
const KILLS: usize = 20;
const TIME_LIMIT: Duration = Duration::from_secs(600);
const MODEL_TIME: Duration = Duration::from_millis(50);
const WORKER_ARGUMENTS: [&str; 4] = ["--concurrency", "32", "--lease-secs", "2"];

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments)?;
    let jobs = options.jobs.unwrap_or(20_000);
    // Never rewritten, the append-only file is a record of every write that took effect.
    let persistence = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"];
    let mut fleet = Fleet::start("soak", &options, MODEL_TIME, &persistence, TIME_LIMIT)?;
    fleet.submit(0..jobs, 100)?;
    let mut workers: Vec<Process> = (0..WORKERS).map(|_| fleet.worker(&WORKER_ARGUMENTS)).collect::<Result<_>>()?;

    let mut held = 0;
    for kill in 1..=KILLS {
        let due = jobs - jobs * kill / (KILLS + 2);
        fleet.wait_for("the workers to make progress", |redis| Ok(redis.number(&["LLEN", fleet::QUEUE])? <= due))?;
        let victim = &mut workers[kill % WORKERS];
        victim.kill();
        held += fleet.claims_of(victim)?;
        *victim = fleet.worker(&WORKER_ARGUMENTS)?;
        if kill == KILLS / 2 {
            fleet.crash_redis()?;
        }
    }
    fleet.wait_until_idle()?;
    ensure!(held > 0, "no kill struck a worker that had a job, so nothing was tested; use more jobs");
    check_results(&mut fleet, jobs)?;
    println!(
        "{jobs} jobs on {WORKERS} workers ended once each in {:.0?}, through {KILLS} SIGKILLs that struck {held} claims \
         and a Redis restart; no claim is left",
        fleet.age()
    );
    drop(workers);
    fleet.discard()
}

fn check_results(fleet: &mut Fleet, jobs: usize) -> Result<()> {
    let writes = result_writes(fleet)?;
    for number in 0..jobs {
        let key = fleet::result_key(number);
        let result = fleet.redis.text(&["GET", &key])?.with_context(|| format!("{key} is missing"))?;
        let result: Value = serde_json::from_str(&result)?;
        ensure!(result["status"] == "ok" && result["final_text"] == model::ANSWER, "{key} is {result}");
        let count = writes.get(&key).copied().unwrap_or(0);
        ensure!(count == 1, "{key} was written {count} times");
    }
    for pattern in ["savant:claims:*:jobs", "savant:claims:*:notes", "savant:job:worker:*", "savant:queue:*"] {
        let left = fleet.redis.texts(&["KEYS", pattern])?;
        ensure!(left.is_empty(), "these keys are left: {left:?}");
    }
    Ok(())
}

/// How often each result was stored, by the append-only file.
fn result_writes(fleet: &Fleet) -> Result<HashMap<String, usize>> {
    let mut writes = HashMap::new();
    for file in fs::read_dir(fleet.folder.join("appendonlydir"))? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "aof") {
            let log = fs::read(path)?;
            for command in String::from_utf8_lossy(&log).split("\r\nSET\r\n").skip(1) {
                let key = command.lines().nth(1).filter(|key| key.starts_with("savant:result:"));
                key.into_iter().for_each(|key| *writes.entry(key.to_owned()).or_default() += 1);
            }
        }
    }
    Ok(writes)
}
