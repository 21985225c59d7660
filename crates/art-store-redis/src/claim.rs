//! A thread's claim: a key with a short life, renewed for as long as its holder lives.

use std::time::Duration;

use art_core::{Error, ErrorKind, Result, ThreadId, TraceId, journal::ThreadClaim};
use tokio::sync::oneshot;

use crate::{
    RedisJournal,
    journal::{RUN_PATIENCE, TRY_AGAIN, millis},
};

/// How long the holder of a lapsed claim has to show that it lives: time for several tries.
const GRACE: Duration = Duration::from_secs(1);

struct Claim {
    journal: RedisJournal,
    thread: ThreadId,
    token: TraceId,
}

pub(crate) async fn take(journal: &RedisJournal, thread: &ThreadId) -> Result<ThreadClaim> {
    let claim = Claim { journal: journal.clone(), thread: thread.clone(), token: TraceId::generate() };
    if !claim.hold(journal.write_patience()).await? {
        let wait = format!("wait for it, or up to {:?} if its process has died", journal.claim_ttl);
        return Err(Error::new(ErrorKind::ThreadBusy, format!("thread {thread} has a run going; {wait}")));
    }
    let held = journal.claims.add(thread);
    let (guard, dropped) = oneshot::channel();
    let keeper = tokio::spawn(claim.keep(dropped));
    Ok(ThreadClaim::new(async move {
        drop((guard, held));
        // The keeper fails only when the runtime shuts down, and then the key expires.
        let _ = keeper.await;
    }))
}

impl Claim {
    async fn keep(self, mut dropped: oneshot::Receiver<()>) {
        let usual_pause = self.journal.claim_ttl / 3;
        let mut pause = usual_pause;
        while tokio::time::timeout(pause, &mut dropped).await.is_err() {
            pause = match self.hold(Duration::ZERO).await {
                Ok(true) => usual_pause,
                Ok(false) => return tracing::warn!(thread = %self.thread, "another process has claimed the thread"),
                Err(error) => {
                    tracing::debug!(thread = %self.thread, %error, "a claim was not renewed");
                    TRY_AGAIN.min(usual_pause)
                }
            };
        }
        if self.release(Duration::ZERO).await.is_err() {
            // Nobody need wait for this, but the thread's next run would wait for the key to expire.
            tokio::spawn(async move {
                if let Err(error) = self.release(self.journal.claim_ttl).await {
                    tracing::warn!(thread = %self.thread, %error, "a claim was not released, and is left to expire");
                }
            });
        }
    }

    /// Takes or renews the claim, and says whether it is ours.
    async fn hold(&self, patience: Duration) -> Result<bool> {
        let mut claim = self.journal.operation("claim");
        claim.arg(self.thread.as_str()).arg(self.token.as_str()).arg(millis(self.journal.claim_ttl));
        claim.arg(millis(GRACE)).arg(millis(self.journal.claim_ttl + RUN_PATIENCE));
        loop {
            let state: String = self.journal.run(&claim, patience).await?;
            if state != "lapsed" {
                return Ok(state == "held");
            }
            tokio::time::sleep(GRACE + TRY_AGAIN).await;
        }
    }

    async fn release(&self, patience: Duration) -> Result<()> {
        let mut release = self.journal.operation("release");
        self.journal.run(release.arg(self.thread.as_str()).arg(self.token.as_str()), patience).await
    }
}
