//! The Redis journal, on servers that the tests start.

mod appends;
mod first_release;
mod indexes;
mod outages;
mod searching;
mod snapshots;

use std::time::Duration;

use art_core::{
    ApprovalRequest, ErrorKind, Message, ProviderConfig, ThreadId, ToolCall,
    journal::{
        Decision, Entry, Journal, JournalExt, Parent, Record, RunStart, Suspension, SuspensionKind, ThreadQuery,
    },
};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;

fn connect(redis: &RedisServer) -> redis::Connection {
    redis::Client::open(redis.url()).unwrap().get_connection().unwrap()
}

/// How often the server has run a command since `CONFIG RESETSTAT`, in scripts too.
fn calls_of(command: &str, server: &mut redis::Connection) -> usize {
    let stats: String = redis::cmd("INFO").arg("commandstats").query(server).unwrap();
    let Some((_, rest)) = stats.split_once(&format!("cmdstat_{command}:calls=")) else { return 0 };
    rest.split_once(',').unwrap().0.parse().unwrap()
}

fn said(seq: u64) -> Record {
    Record::new(seq, Message::user(format!("message {seq}")).into())
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("the condition never held");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn it_conforms_under_every_prefix() {
    let redis = RedisServer::start().unwrap();
    let open = || RedisJournal::new(&redis.url()).unwrap().with_prefix(ThreadId::generate().as_str());
    art_testkit::conformance::journal(|| async { open() }).await;
    art_testkit::conformance::journal(|| async { open().with_retention(Duration::MAX) }).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn reads_and_lists_span_pages() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap();
    let records: Vec<_> = (0..1100).map(said).collect();
    journal.append(&"long".into(), &records).await.unwrap();
    assert_eq!(journal.read(&"long".into(), 7, 1001).await.unwrap(), records[7..1008]);
    for number in 0..520 {
        journal.append(&format!("t{number}").into(), &[said(0)]).await.unwrap();
    }
    assert_eq!(journal.list(&ThreadQuery::page(3, 1000)).await.unwrap().len(), 518);
    assert_eq!(journal.list(&ThreadQuery::page(0, 5).with_search("LONG")).await.unwrap()[0].records, 1100);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn an_append_waits_out_a_restart() {
    let mut redis = RedisServer::start().unwrap();
    let (journal, thread, records) = (RedisJournal::new(&redis.url()).unwrap(), "t".into(), [said(0), said(1)]);
    journal.append(&thread, &records[..1]).await.unwrap();
    redis.stop();
    assert_eq!(journal.summary(&thread).await.unwrap_err().kind(), ErrorKind::Storage);
    let restart = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        redis.restart().unwrap();
    };
    tokio::join!(journal.append(&thread, &records[1..]), restart).0.unwrap();
    assert_eq!(journal.read_all(&thread).await.unwrap(), records);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn threads_expire_unless_they_wait_for_a_person() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap().with_retention(Duration::from_millis(50));
    let request = ApprovalRequest::new(ToolCall::new("shell", "{}"), "it runs a command");
    let suspended = Entry::Suspended(Suspension::new("s", SuspensionKind::Approval, request));
    journal.append(&"waits".into(), &[Record::new(0, suspended)]).await.unwrap();
    journal.append(&"old".into(), &[said(0)]).await.unwrap();
    eventually(async || journal.summary(&"old".into()).await.unwrap().is_none()).await;
    assert_eq!(journal.read_all(&"old".into()).await.unwrap(), []);
    assert_eq!(journal.list(&ThreadQuery::page(0, 1)).await.unwrap()[0].id.as_str(), "waits");
}

async fn start_child(journal: &RedisJournal, child: &str, parent: &str) {
    let mut start = RunStart::new("loop", ProviderConfig::new("any", "model"));
    start.parent = Some(Parent::new(parent.into(), "trace".into(), 0));
    journal.append(&child.into(), &[Record::new(0, Entry::RunStarted(start))]).await.unwrap();
}

async fn listed(journal: &RedisJournal) -> Vec<String> {
    let threads = journal.list(&ThreadQuery::page(0, 10)).await.unwrap();
    threads.iter().map(|thread| thread.id.to_string()).collect()
}

/// Returns when all that was written so far has been there for longer than the retention.
async fn outlast_retention(journal: &RedisJournal) {
    journal.append(&"marker".into(), &[said(0)]).await.unwrap();
    eventually(async || journal.summary(&"marker".into()).await.unwrap().is_none()).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_team_stays_until_its_last_wait_is_answered_and_then_goes_whole() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap().with_retention(Duration::from_millis(50));
    let request = ApprovalRequest::new(ToolCall::new("locate", "{}"), "the caller runs it");
    let wait =
        |seq, id| Record::new(seq, Entry::Suspended(Suspension::new(id, SuspensionKind::ToolResult, request.clone())));
    let top = "top".into();
    journal.append(&top, &[wait(0, "a"), wait(1, "b")]).await.unwrap();
    start_child(&journal, "child", "top").await;
    start_child(&journal, "grandchild", "child").await;
    start_child(&journal, "orphan", "missing").await;

    journal.resolve(&top, "a", Decision::deny()).await.unwrap();
    outlast_retention(&journal).await;
    assert_eq!(listed(&journal).await, ["top", "grandchild", "child"]);

    journal.resolve(&top, "b", Decision::deny()).await.unwrap();
    outlast_retention(&journal).await;
    assert_eq!(listed(&journal).await, [""; 0]);
    assert_eq!(journal.read_all(&"grandchild".into()).await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_childs_records_set_the_deadline_of_its_top_thread() {
    let redis = RedisServer::start().unwrap();
    let open = |retention| RedisJournal::new(&redis.url()).unwrap().with_retention(retention);
    let (lasting, brief) = (open(Duration::from_secs(3600)), open(Duration::from_millis(50)));
    for top in ["top", "deleted"] {
        lasting.append(&top.into(), &[said(0)]).await.unwrap();
        start_child(&lasting, &format!("{top}/child"), top).await;
    }
    start_child(&brief, "grandchild", "top/child").await;
    outlast_retention(&brief).await;
    assert_eq!(listed(&brief).await, ["deleted/child", "deleted"]);

    brief.delete(&"deleted".into()).await.unwrap();
    outlast_retention(&brief).await;
    assert_eq!(listed(&brief).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_claim_of_a_dead_process_expires() {
    let redis = RedisServer::start().unwrap();
    let open = || RedisJournal::new(&redis.url()).unwrap().with_claim_ttl(Duration::from_millis(200));
    let doomed = open();
    let die_holding = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::mem::forget(runtime.block_on(doomed.claim(&"t".into())).unwrap());
    };
    std::thread::spawn(die_holding).join().unwrap();
    eventually(async || open().claim(&"t".into()).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_password_is_used_and_never_shown() {
    let redis = RedisServer::start_with(["--requirepass", "right-word"]).unwrap();
    let open = |word: &str| RedisJournal::new(&format!("redis://:{word}@127.0.0.1:{}/2", redis.port())).unwrap();
    open("right-word").append(&"t".into(), &[said(0)]).await.unwrap();
    let error = open("wrong-word").append(&"t".into(), &[said(1)]).await.unwrap_err();
    assert!(error.message().contains("refused the login"), "{error}");
    assert!(!format!("{error:?} {:?}", open("wrong-word")).contains("wrong-word"));
}

#[test]
fn a_bad_url_is_refused_without_its_password() {
    let error = RedisJournal::new("http://:hidden-word@localhost").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidConfig);
    assert!(!format!("{error:?}").contains("hidden-word"));
}
