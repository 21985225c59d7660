//! Several processes on one file. Each test starts copies of itself, which take the branch for a child.

use std::{
    env, fs,
    io::{BufRead, BufReader, Lines, stdin},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use art_core::{ErrorKind, journal::Journal};
use art_store_sqlite::SqliteJournal;

use crate::{assert_storage_error, place, said, texts, with_one_record};

const CHILD: &str = "ART_TEST_CHILD_JOURNAL";

struct Peer(Child, Lines<BufReader<ChildStdout>>);

impl Peer {
    fn start(test: &str, path: &Path) -> Self {
        Self::start_with(Command::new(env::current_exe().unwrap()), test, path)
    }

    fn start_with(mut command: Command, test: &str, path: &Path) -> Self {
        command.args(["--exact", &format!("processes::{test}"), "--nocapture"]).env(CHILD, path);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn wait_for(&mut self, word: &str) {
        assert!(self.1.any(|line| line.unwrap().ends_with(word)), "the child never said {word}");
    }

    fn let_go(&mut self) {
        drop(self.0.stdin.take());
    }

    fn succeeds(mut self) -> bool {
        self.0.wait().unwrap().success()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

fn as_child() -> Option<PathBuf> {
    env::var_os(CHILD).map(PathBuf::from)
}

fn wait_until_let_go() {
    println!("ready");
    stdin().lines().for_each(drop);
}

fn four_at_once(test: &str, path: &Path) {
    let mut peers: Vec<_> = (0..4).map(|_| Peer::start(test, path)).collect();
    peers.iter_mut().for_each(|peer| peer.wait_for("ready"));
    peers.iter_mut().for_each(Peer::let_go);
    assert!(peers.into_iter().all(Peer::succeeds));
}

async fn append_next(journal: &SqliteJournal) -> art_core::Result<()> {
    let next = journal.summary(&"t".into()).await?.map_or(0, |summary| summary.records);
    journal.append(&"t".into(), &[said(next, &next.to_string())]).await
}

async fn assert_counts_up(path: &Path) -> usize {
    let texts = texts(&SqliteJournal::open(path).await.unwrap(), "t").await;
    assert_eq!(texts, (0..texts.len()).map(|n| n.to_string()).collect::<Vec<_>>());
    texts.len()
}

#[tokio::test]
async fn four_create_the_file_and_append_at_once() {
    if let Some(path) = as_child() {
        wait_until_let_go();
        let journal = SqliteJournal::open(path).await.unwrap();
        for _ in 0..5 {
            while let Err(error) = append_next(&journal).await {
                assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
            }
        }
        return;
    }
    for _ in 0..10 {
        let (folder, _) = place();
        let path = folder.path().join("new/threads.db");
        for stored in [20, 40] {
            four_at_once("four_create_the_file_and_append_at_once", &path);
            assert_eq!(assert_counts_up(&path).await, stored);
        }
    }
}

#[tokio::test]
async fn a_claim_has_one_holder_at_a_time() {
    if let Some(path) = as_child() {
        wait_until_let_go();
        let (journal, mut held) = (SqliteJournal::open(&path).await.unwrap(), 0);
        while held < 200 {
            match journal.claim(&"t".into()).await {
                Ok(claim) => {
                    fs::create_dir(path.with_extension("holder")).expect("another process holds the claim too");
                    fs::remove_dir(path.with_extension("holder")).unwrap();
                    claim.release().await;
                    held += 1;
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::ThreadBusy, "{error}"),
            }
        }
        return;
    }
    let (_folder, path) = place();
    four_at_once("a_claim_has_one_holder_at_a_time", &path);
}

#[tokio::test]
async fn a_kill_frees_claims_at_once_and_loses_no_append() {
    if let Some(path) = as_child() {
        let journal = SqliteJournal::open(path).await.unwrap();
        let _claims = (journal.claim(&"t".into()).await.unwrap(), journal.claim(&"u".into()).await.unwrap());
        for stored in 1..=5_000 {
            append_next(&journal).await.unwrap();
            println!("stored {stored}");
        }
        return wait_until_let_go();
    }
    let (folder, path) = place();
    let mut peer = Peer::start("a_kill_frees_claims_at_once_and_loses_no_append", &path);
    peer.wait_for("stored 20");
    let journal = SqliteJournal::open(&path).await.unwrap();
    assert_eq!(journal.claim(&"t".into()).await.unwrap_err().kind(), ErrorKind::ThreadBusy);

    peer.0.kill().unwrap();
    peer.0.wait().unwrap();
    let acknowledged = 20 + peer.1.by_ref().filter(|line| line.as_ref().unwrap().contains("stored")).count();
    journal.claim(&"t".into()).await.unwrap().release().await;
    assert!(assert_counts_up(&path).await >= acknowledged);

    // The next handle to claim anything removes the file that was left for `u`.
    let _claim = SqliteJournal::open(&path).await.unwrap().claim(&"v".into()).await.unwrap();
    assert_eq!(fs::read_dir(folder.path().join("threads.db-locks")).unwrap().count(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn a_disk_that_takes_no_more_loses_nothing() {
    if let Some(path) = as_child() {
        let journal = SqliteJournal::open(&path).await.unwrap();
        let error = journal.append(&"t".into(), &[said(1, "a"), said(2, &"x".repeat(2 << 20))]).await.unwrap_err();
        assert_storage_error(&error, &path, "space");
        return journal.append(&"t".into(), &[said(1, "fits")]).await.unwrap();
    }
    let (_folder, path) = place();
    drop(with_one_record(&path).await);
    // A limit on the size of files makes writes fail as a full disk does.
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 512; exec "$0" "$@""#]).arg(env::current_exe().unwrap());
    assert!(Peer::start_with(limited, "a_disk_that_takes_no_more_loses_nothing", &path).succeeds());
    assert_eq!(texts(&SqliteJournal::open(&path).await.unwrap(), "t").await, ["kept", "fits"]);
}
