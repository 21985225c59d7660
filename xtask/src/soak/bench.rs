//! `cargo xtask bench-worker`: one worker's throughput, CPU time and idle memory. It reads Linux's `/proc`.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::{
    fleet::{Fleet, Options, Process, result_key},
    model,
};

const TIME_LIMIT: Duration = Duration::from_secs(300);
const JOB_BYTES: usize = 2000;
const WORKER_ARGUMENTS: [&str; 2] = ["--concurrency", "64"];
/// Linux reports CPU time in hundredths of a second, whatever the kernel's own tick.
const TICK_MS: f64 = 10.0;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments)?;
    let jobs = options.jobs.unwrap_or(20_000);
    let slow = measure(&options, Duration::from_millis(200), |fleet| backlog(fleet, jobs.div_ceil(5)))?;
    let instant = measure(&options, Duration::ZERO, |fleet| backlog(fleet, jobs))?;
    let single = measure(&options, Duration::ZERO, |fleet| one_by_one(fleet, jobs.div_ceil(5)))?;
    println!("One worker at concurrency 64, jobs of 2 KB, a mock Ollama");
    println!("{:32}{:>8}{:>14}{:>10}{:>10}", "", "jobs/s", "CPU ms a job", "idle MiB", "peak MiB");
    for (name, row) in [("200 ms model", &slow), ("instant model", &instant), ("instant model, one at a time", &single)]
    {
        println!("{name:32}{:8.0}{:14.3}{:10.1}{:10.1}", row.jobs_per_second, row.cpu_ms, row.idle_mib, row.peak_mib);
    }
    let targets = [
        (slow.jobs_per_second >= 250.0, "250 jobs/s with the 200 ms model"),
        (instant.cpu_ms <= 0.4, "0.4 ms of CPU a job with the instant model"),
        (instant.idle_mib < 20.0, "under 20 MiB when idle"),
    ];
    let missed: Vec<_> = targets.iter().filter(|(is_met, _)| !is_met).map(|(_, target)| *target).collect();
    ensure!(missed.is_empty(), "these targets were missed: {}", missed.join("; "));
    Ok(())
}

struct Row {
    jobs_per_second: f64,
    cpu_ms: f64,
    idle_mib: f64,
    peak_mib: f64,
}

/// `load` returns how many jobs it had done.
fn measure(options: &Options, model_time: Duration, load: impl Fn(&mut Fleet) -> Result<usize>) -> Result<Row> {
    let mut fleet = Fleet::start("bench-worker", options, model::for_steps(model_time)?, &[], TIME_LIMIT)?;
    let worker = fleet.worker(&WORKER_ARGUMENTS)?;
    fleet.wait_until_registered(&worker)?;
    thread::sleep(Duration::from_secs(2));
    let (idle_mib, cpu_before, began) = (memory_mib(&worker, "VmRSS:")?, cpu_ms(&worker)?, Instant::now());
    let jobs = load(&mut fleet)?;
    let row = Row {
        jobs_per_second: jobs as f64 / began.elapsed().as_secs_f64(),
        cpu_ms: (cpu_ms(&worker)? - cpu_before) / jobs as f64,
        idle_mib,
        peak_mib: memory_mib(&worker, "VmHWM:")?,
    };
    let failure = fleet.redis.text(&["LINDEX", "savant:jobs:failed", "0"])?;
    ensure!(failure.is_none(), "a job failed: {}", failure.unwrap_or_default());
    let results = fleet.redis.texts(&["KEYS", "savant:result:*"])?.len();
    ensure!(results == jobs, "{jobs} jobs have {results} results");
    drop(worker);
    fleet.discard().map(|()| row)
}

fn backlog(fleet: &mut Fleet, jobs: usize) -> Result<usize> {
    fleet.submit(0..jobs, JOB_BYTES)?;
    fleet.wait_until_idle().map(|()| jobs)
}

/// The worker's worst case: it can batch nothing.
fn one_by_one(fleet: &mut Fleet, jobs: usize) -> Result<usize> {
    for number in 0..jobs {
        fleet.submit(number..number + 1, JOB_BYTES)?;
        // This fails at once if the result is there already, which is as good.
        let _ = fleet.redis.call(&["BLPOP", &result_key(number), "10"]);
        fleet.wait_for("a result", |redis| Ok(redis.number(&["EXISTS", &result_key(number)])? == 1))?;
    }
    Ok(jobs)
}

fn proc_file(process: &Process, name: &str) -> Result<String> {
    fs::read_to_string(format!("/proc/{}/{name}", process.id())).context("the benchmark needs Linux's /proc")
}

fn cpu_ms(process: &Process) -> Result<f64> {
    let stat = proc_file(process, "stat")?;
    let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? * TICK_MS)
}

fn memory_mib(process: &Process, field: &str) -> Result<f64> {
    let status = proc_file(process, "status")?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(kib.with_context(|| format!("/proc has no {field}"))?.parse::<f64>()? / 1024.0)
}
