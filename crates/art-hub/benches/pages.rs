//! What each page costs its store, beside 1,000 synthetic threads and beside 100,000.
//! Run it with `cargo bench -p art-hub`, or with `-- sqlite`, `-- redis` or `-- postgres` for one store.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use art_core::{
    ApprovalRequest, CancelToken, Message, Metadata, ProviderConfig, ToolCall, Usage,
    journal::{
        Coverage, Entry, Journal, ModelReply, Record, RunEnd, RunStart, RunStatus, Suspension, SuspensionKind,
        Timestamp,
    },
};
use art_hub::{Access, Hub};
use art_store_postgres::PostgresJournal;
use art_store_redis::RedisJournal;
use art_store_sqlite::SqliteJournal;
use art_testkit::{PostgresServer, RedisServer};
use futures_util::future::try_join_all;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZES: [u64; 2] = [1_000, 100_000];
const ROUNDS: usize = 5;
const PAGES: [&str; 9] = [
    "/threads",
    "/threads?status=error",
    "/threads?user=user3",
    "/threads/store/t500",
    "/waiting",
    "/overview?range=month",
    "/threads?q=refund",
    "/threads?q=zebra",
    "/threads?q=unicorn",
];

/// Every thread has "refund", one has "zebra" and none "unicorn". One in 10 has failed, and one in 40 waits.
fn thread(number: u64) -> Vec<Record> {
    let mut start = RunStart::new("loop", ProviderConfig::new("lab", "small"));
    start.name = Some(format!("agent{}", number % 3));
    start.user_id = Some(format!("user{}", number % 7));
    let question = format!("Please refund order {number}, the {}.", if number == 500 { "zebra" } else { "lamp" });
    let reply = ModelReply::new(Message::assistant("It is done."), Metadata::new().with_usage(Usage::new(900, 40)));
    let request = ApprovalRequest::new(ToolCall::new("pay", "{}"), "it pays");
    let last = match number % 40 {
        1 => Entry::Suspended(Suspension::new("wait", SuspensionKind::Approval, request)),
        rest => Entry::RunEnded(RunEnd::new(if rest % 10 == 0 { RunStatus::Error } else { RunStatus::Success })),
    };
    let entries = [Entry::RunStarted(start), Message::user(question).into(), Entry::ModelReplied(reply), last];
    let mut records: Vec<_> = (0..).zip(entries).map(|(seq, entry)| Record::new(seq, entry)).collect();
    let at = Timestamp::from_millis(Timestamp::now().as_millis() - number % 256 * 3_600_000);
    records.iter_mut().for_each(|record| record.at = at);
    records
}

async fn fill(journal: &dyn Journal, numbers: Range<u64>) -> Result {
    for first in numbers.step_by(200) {
        let append = async |number| journal.append(&format!("t{number}").into(), &thread(number)).await;
        try_join_all((first..first + 200).map(append)).await?;
    }
    Ok(())
}

/// `work` gives how much the store has read so far, in `unit`.
async fn measure(
    name: &str,
    journal: Arc<dyn Journal>,
    unit: &str,
    mut work: impl AsyncFnMut() -> Result<u64>,
    settle: impl AsyncFn() -> Result,
) -> Result {
    let server =
        Hub::new().with_journal("store", journal.clone()).bind(([127, 0, 0, 1], 0).into(), Access::new()).await?;
    let (address, client) = (server.address(), reqwest::Client::builder().no_proxy().build()?);
    tokio::spawn(async move { server.serve(&CancelToken::new()).await });
    let mut written = 0;
    for size in SIZES {
        fill(&*journal, written..size).await?;
        written = size;
        let began = Instant::now();
        while journal.totals(Timestamp::now()).await?.coverage == Coverage::CatchingUp {}
        println!("{name}, {size} threads: caught up in {:.1?}", began.elapsed());
        settle().await?;
        for page in PAGES {
            let (mut best, mut first_work) = (Duration::MAX, None);
            for _ in 0..ROUNDS {
                let (before, began) = (work().await?, Instant::now());
                client.get(format!("http://{address}{page}")).send().await?.error_for_status()?.text().await?;
                best = best.min(began.elapsed());
                first_work = first_work.or(Some(work().await? - before));
            }
            println!("  {page:24} {:6.1} ms {:8} {unit}", best.as_secs_f64() * 1e3, first_work.unwrap_or(0));
        }
    }
    Ok(())
}

/// The number that follows `label`.
fn number_after(label: &str, text: &str) -> Result<u64> {
    let (_, rest) = text.split_once(label).ok_or(format!("there is no {label}"))?;
    Ok(rest.split_whitespace().next().unwrap_or_default().parse()?)
}

async fn sqlite() -> Result {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("journal.sqlite");
    let (journal, other) = (SqliteJournal::open(&path).await?, SqliteJournal::open(&path).await?);
    let kib_read = async || {
        // Another connection's write empties SQLite's own cache, so that every page it needs is read.
        other.append(&"other".into(), &thread(0)).await?;
        other.delete(&"other".into()).await?;
        Ok(number_after("rchar:", &std::fs::read_to_string("/proc/self/io")?)? / 1024)
    };
    measure("SQLite", Arc::new(journal), "KiB read", kib_read, async || Ok(())).await
}

async fn redis() -> Result {
    let server = RedisServer::start_with(["--appendonly", "no"])?;
    let mut connection = redis::Client::open(server.url())?.get_connection()?;
    let commands =
        async || number_after("total_commands_processed:", &redis::cmd("INFO").query::<String>(&mut connection)?);
    measure("Redis", Arc::new(RedisJournal::new(&server.url())?), "commands", commands, async || Ok(())).await
}

async fn postgres() -> Result {
    let server = PostgresServer::start_with(["shared_preload_libraries=pg_stat_statements", "fsync=off"])?;
    let (client, socket) = tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await?;
    tokio::spawn(socket);
    client.batch_execute("CREATE EXTENSION pg_stat_statements").await?;
    let sum = "SELECT coalesce(sum(shared_blks_hit + shared_blks_read), 0)::bigint FROM pg_stat_statements
               WHERE query NOT LIKE 'VACUUM%'";
    let blocks = async || Ok(client.query_one(sum, &[]).await?.get::<_, i64>(0).try_into()?);
    // The server does this by itself within a minute.
    let settle = async || Ok(client.batch_execute("VACUUM ANALYZE").await?);
    measure("PostgreSQL", Arc::new(PostgresJournal::new(&server.url())?), "blocks", blocks, settle).await
}

#[tokio::main]
async fn main() -> Result {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |store: &str| wanted.is_empty() || wanted.iter().any(|word| word == store);
    if is_wanted("sqlite") {
        sqlite().await?;
    }
    if is_wanted("redis") {
        redis().await?;
    }
    if is_wanted("postgres") {
        postgres().await?;
    }
    Ok(())
}
