//! How long a host takes from opening its SQLite file until 50 interrupted runs have all gone on, by how many
//! finished threads the file has. Run it with `cargo bench -p art-host`.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use art_agent::{Agent, AgentBuilder};
use art_core::{ProviderConfig, Result, journal::Journal};
use art_host::Host;
use art_store_sqlite::SqliteJournal;
use art_testkit::{ScriptedModel, ScriptedReply};

const INTERRUPTED: usize = 50;
const ROUNDS: usize = 9;

fn desk(model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone(), ProviderConfig::new("test", "model")).name("desk")
}

/// Leaves its runs interrupted.
async fn start_once(file: &Path, is_first: bool) -> Result<Duration> {
    let model = ScriptedModel::from_fn(|_, _| ScriptedReply::stall());
    let began = Instant::now();
    let host = Host::builder(SqliteJournal::open(file).await?).agent(desk(&model)).max_attempts(u32::MAX).build()?;
    if is_first {
        for _ in 0..INTERRUPTED {
            host.start("desk", "Hello.").await?;
        }
    }
    while model.calls().len() < INTERRUPTED {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let took = began.elapsed();
    host.shutdown(Duration::ZERO).await;
    Ok(took)
}

async fn fill(file: &Path, threads: usize) -> Result<()> {
    let agent = desk(&ScriptedModel::new(["Hi."])).build();
    agent.run("Hello.").thread("t").await?;
    let (records, journal) = (agent.threads().get("t").records().await?, SqliteJournal::open(file).await?);
    for number in 0..threads {
        journal.append(&format!("finished-{number}").into(), &records).await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    for finished in [1_000, 100_000] {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let file = folder.path().join("journal.sqlite");
        fill(&file, finished).await?;
        start_once(&file, true).await?;
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            times.push(start_once(&file, false).await?);
        }
        times.sort();
        println!("{finished:>7} finished threads: {:.1?}, the median of {ROUNDS}", times[ROUNDS / 2]);
    }
    Ok(())
}
