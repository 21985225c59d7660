//! Durable steps: what a client is told to do, and how that is measured.
//!
//! A step is an instant model call that asks for a tool, and an instant tool that is not idempotent. A run is some steps
//! and then the model's answer.

use std::{
    env, process,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::{measure::memory_kb, servers::CpuTimes, text};

pub const STEPS_IN_A_RUN: usize = 20;
pub const ANSWER: &str = "That is all.";
/// With the rest of a call's arguments, this makes 200 bytes.
const QUERY_BYTES: usize = 178;
const RESULT_BYTES: usize = 2048;

/// How often this process has run the tool.
static TOOL_RUNS: AtomicUsize = AtomicUsize::new(0);

/// A client's one argument, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// A file's path or a server's URL.
    pub store: String,
    pub runs: usize,
    pub at_once: usize,
    /// In each run.
    pub steps: usize,
    /// With this, the runs are keyed turns of one thread, which is compacted. Otherwise each has a thread of its own.
    pub thread: Option<String>,
    pub query: String,
    pub result: String,
}

/// The arguments of a tool call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The steps that come after this one.
    pub left: usize,
    pub query: String,
}

/// What a job cost in all. A client prints it as JSON.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cost {
    /// In seconds since the Unix epoch.
    pub began_at: f64,
    pub wall_seconds: f64,
    /// Of the client and its server.
    pub cpu_seconds: f64,
    /// The client's whole resident memory at its highest.
    pub peak_kb: f64,
    /// The text in the last prompt, where the client tells.
    #[serde(default)]
    pub prompt_bytes: usize,
}

/// One durable runtime, used as its documentation advises.
pub trait System: Sized + Send + Sync + 'static {
    fn open(job: &Job) -> impl Future<Output = Result<Self>>;

    /// Makes a run and returns its answer. With a `thread`, the name is the run's key there.
    fn run(&self, name: &str, thread: Option<&str>, steps: usize) -> impl Future<Output = Result<String>> + Send;

    /// Reads a run back from the store, and returns its tools' results.
    fn stored_results(&self, name: &str, thread: Option<&str>) -> impl Future<Output = Result<Vec<String>>>;

    fn prompt_bytes(&self) -> usize {
        0
    }
}

impl Job {
    /// Runs of the usual length, one at a time.
    pub fn new(store: &str, runs: usize) -> Self {
        let letters = text::QUESTION.chars().cycle();
        let mut result = text::reply(RESULT_BYTES);
        result.truncate(result.floor_char_boundary(RESULT_BYTES));
        let query = letters.take(QUERY_BYTES).collect();
        Self { store: store.into(), runs, at_once: 1, steps: STEPS_IN_A_RUN, thread: None, query, result }
    }

    pub fn all_steps(&self) -> usize {
        self.runs * self.steps
    }

    /// The model: the call that it makes with `left` steps to go.
    pub fn next_call(&self, left: usize) -> Option<Call> {
        Some(Call { left: left.checked_sub(1)?, query: self.query.clone() })
    }

    /// The tool. Its result begins with the number of steps that are left.
    pub fn run_tool(&self, call: &Call) -> String {
        TOOL_RUNS.fetch_add(1, Relaxed);
        self.result_with(call.left)
    }

    fn result_with(&self, left: usize) -> String {
        format!("{left} {}", self.result)
    }
}

/// A client's `main`.
pub fn measure<S: System>() -> Result<()> {
    let job: Job = serde_json::from_str(&env::args().nth(1).context("usage: CLIENT JOB")?)?;
    let cost = tokio::runtime::Runtime::new()?.block_on(async {
        let system = Arc::new(S::open(&job).await?);
        system.run(&format!("warm-up-{}", process::id()), None, 1).await?;
        TOOL_RUNS.store(0, Relaxed);
        let cost = timed(&system, &job).await?;
        check(&*system, &job).await?;
        anyhow::Ok(cost)
    })?;
    println!("{}", serde_json::to_string(&cost)?);
    Ok(())
}

fn name_of(run: usize) -> String {
    format!("run-{}-{run}", process::id())
}

async fn timed<S: System>(system: &Arc<S>, job: &Job) -> Result<Cost> {
    let cpu = CpuTimes::start()?;
    let (began_at, started) = (SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64(), Instant::now());
    let mut lanes = JoinSet::new();
    for lane in 0..job.at_once {
        let (system, job) = (system.clone(), job.clone());
        lanes.spawn(async move {
            for run in (lane..job.runs).step_by(job.at_once) {
                let answer = system.run(&name_of(run), job.thread.as_deref(), job.steps).await?;
                ensure!(answer == ANSWER, "run {run} answered {answer:?}");
            }
            Ok(())
        });
    }
    lanes.join_all().await.into_iter().collect::<Result<()>>()?;
    let (wall_seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), cpu.seconds_since()?);
    Ok(Cost { began_at, wall_seconds, cpu_seconds, peak_kb: memory_kb("VmHWM")?, prompt_bytes: system.prompt_bytes() })
}

async fn check(system: &impl System, job: &Job) -> Result<()> {
    let tool_runs = TOOL_RUNS.load(Relaxed);
    ensure!(tool_runs == job.all_steps(), "the tool ran {tool_runs} times in {} steps", job.all_steps());
    let expected: Vec<_> = (0..job.steps).rev().map(|left| job.result_with(left)).collect();
    // A run on a shared thread is found only while it is the last.
    let first = if job.thread.is_some() { job.runs - 1 } else { 0 };
    for run in first..job.runs {
        let stored = system.stored_results(&name_of(run), job.thread.as_deref()).await?;
        // ART stores a result with the marks that set it apart in a prompt.
        let is_whole =
            stored.len() == expected.len() && stored.iter().zip(&expected).all(|(it, text)| it.contains(text));
        ensure!(is_whole, "the {} stored results of run {run} are not those of its steps", stored.len());
    }
    Ok(())
}
