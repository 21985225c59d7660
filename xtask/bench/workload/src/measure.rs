//! Runs a workload in a client's process, checks what the client received, and prints the cost.

use std::{env, fs, sync::Arc, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::{
    ANSWER_TOKENS, Task, WARM_UP_PATH, WARM_UP_TOKENS, Workload, raise_file_limit,
    text::{self, Role},
};

/// What a client is built from.
pub struct Setup {
    /// Without a slash at the end.
    pub base_url: String,
    pub workload: Workload,
}

/// One library, used as its documentation advises.
pub trait Client: Sized + Send + Sync + 'static {
    fn new(setup: &Setup) -> impl Future<Output = Result<Self>>;

    /// Asks [`text::QUESTION`], and passes on each piece of the streamed reply.
    fn stream(&self, on_text: impl FnMut(&str) + Send) -> impl Future<Output = Result<()>> + Send;

    /// Builds a request from `messages`, and returns the whole reply.
    fn call(&self, messages: &[(Role, String)]) -> impl Future<Output = Result<String>> + Send;

    /// Runs a streamed tool loop of at most `steps` model calls, and returns its answer.
    fn tool_loop(&self, steps: usize) -> impl Future<Output = Result<String>> + Send;

    /// Takes and returns `leases` leases in all, from `tasks` tasks.
    fn lease(&self, _tasks: usize, _leases: usize) -> impl Future<Output = Result<()>> + Send {
        async { bail!("this client has no leases") }
    }
}

/// What a workload cost in all.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Figures {
    /// User and system time, of all threads.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    /// How far the resident memory rose at its highest.
    pub peak_kb: f64,
    /// How far it rose after the first tenth of the streams that ran in turn.
    pub late_growth_kb: f64,
}

/// A client's `main`. The arguments are the workload's name and the mock's URL.
pub fn measure<C: Client>() -> Result<()> {
    let [_, name, url] = &env::args().collect::<Vec<_>>()[..] else { bail!("usage: CLIENT WORKLOAD URL") };
    let workload = Workload::named(name)?;
    raise_file_limit()?;
    let mut runtime = match workload.task {
        Task::Lease { .. } => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let figures = runtime.enable_all().build()?.block_on(async {
        let warm_up = Setup { base_url: format!("{url}{WARM_UP_PATH}/v1"), workload: Workload::named("decode")? };
        check_stream(&C::new(&warm_up).await?, &text::reply(WARM_UP_TOKENS)).await?;
        let client = C::new(&Setup { base_url: format!("{url}/v1"), workload }).await?;
        // In a task of its own, as a server's work is: the runtime polls for I/O each time that it wakes its main one.
        tokio::spawn(timed(Arc::new(client), workload.task)).await?
    })?;
    println!("{}", serde_json::to_string(&figures)?);
    Ok(())
}

async fn timed<C: Client>(client: Arc<C>, task: Task) -> Result<Figures> {
    let (memory, cpu, started) = (memory_kb("VmRSS")?, cpu_seconds()?, Instant::now());
    let mut late_growth_kb = 0.0;
    // genai trims a whole reply, and ART's agent its answer.
    let answer = text::reply(ANSWER_TOKENS).trim().to_owned();
    match task {
        Task::Decode { streams, tokens } => late_growth_kb = in_turn(&*client, streams, tokens).await?,
        Task::Fanout { streams, tokens } => at_once(&client, streams, tokens).await?,
        Task::Call { calls } => {
            let messages = text::conversation();
            for _ in 0..calls {
                ensure!(client.call(&messages).await?.trim() == answer, "the reply is not the one that was sent");
            }
        }
        Task::Loop { runs, steps } => {
            for _ in 0..runs {
                ensure!(client.tool_loop(steps).await?.trim() == answer, "the answer is not the one that was sent");
            }
        }
        Task::Lease { tasks, leases, .. } => client.lease(tasks, leases).await?,
    }
    let (cpu_seconds, wall_seconds) = (cpu_seconds()? - cpu, started.elapsed().as_secs_f64());
    Ok(Figures { cpu_seconds, wall_seconds, peak_kb: memory_kb("VmHWM")? - memory, late_growth_kb })
}

/// Returns how far the memory rose after the first tenth.
async fn in_turn(client: &impl Client, streams: usize, tokens: usize) -> Result<f64> {
    let (expected, mut early) = (text::reply(tokens), 0.0);
    for index in 0..streams {
        if index == streams / 10 {
            early = memory_kb("VmRSS")?;
        }
        check_stream(client, &expected).await?;
    }
    Ok(memory_kb("VmRSS")? - early)
}

async fn at_once<C: Client>(client: &Arc<C>, streams: usize, tokens: usize) -> Result<()> {
    let (expected, mut tasks) = (Arc::<str>::from(text::reply(tokens)), JoinSet::new());
    for _ in 0..streams {
        let (client, expected) = (client.clone(), expected.clone());
        tasks.spawn(async move { check_stream(&*client, &expected).await });
    }
    while let Some(outcome) = tasks.join_next().await {
        outcome??;
    }
    Ok(())
}

async fn check_stream(client: &impl Client, expected: &str) -> Result<()> {
    let mut rest = Some(expected);
    client.stream(|text| rest = rest.and_then(|rest| rest.strip_prefix(text))).await?;
    ensure!(rest == Some(""), "the streamed text is not the one that was sent");
    Ok(())
}

fn cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

pub(crate) fn memory_kb(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status").context("the benchmark needs Linux's /proc")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok());
    value.with_context(|| format!("/proc/self/status has no {field}"))
}
