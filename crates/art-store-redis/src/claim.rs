//! A thread's claim: a key with a short life, renewed for as long as its holder lives.

use art_core::{Error, ErrorKind, Result, ThreadId, TraceId, journal::ThreadClaim};
use tokio::sync::oneshot;

use crate::{RedisJournal, journal::millis};

struct Claim {
    journal: RedisJournal,
    thread: ThreadId,
    token: TraceId,
}

pub(crate) async fn take(journal: &RedisJournal, thread: &ThreadId) -> Result<ThreadClaim> {
    let claim = Claim { journal: journal.clone(), thread: thread.clone(), token: TraceId::generate() };
    if !claim.renew().await? {
        let wait = format!("wait for it, or up to {:?} if its process has died", journal.claim_ttl);
        return Err(Error::new(ErrorKind::ThreadBusy, format!("thread {thread} has a run going; {wait}")));
    }
    let (guard, dropped) = oneshot::channel();
    let keeper = tokio::spawn(claim.keep(dropped));
    Ok(ThreadClaim::new(async move {
        drop(guard);
        // The keeper fails only when the runtime shuts down, and then the key expires.
        let _ = keeper.await;
    }))
}

impl Claim {
    async fn keep(self, mut dropped: oneshot::Receiver<()>) {
        while tokio::time::timeout(self.journal.claim_ttl / 3, &mut dropped).await.is_err() {
            match self.renew().await {
                Ok(true) => {}
                Ok(false) => return tracing::warn!(thread = %self.thread, "another process has claimed the thread"),
                Err(error) => tracing::debug!(thread = %self.thread, %error, "a claim was not renewed"),
            }
        }
        let mut release = self.journal.operation("release");
        if let Err(error) =
            self.journal.link.run::<()>(release.arg(self.thread.as_str()).arg(self.token.as_str())).await
        {
            tracing::warn!(thread = %self.thread, %error, "a claim was not released, and is left to expire");
        }
    }

    async fn renew(&self) -> Result<bool> {
        let mut claim = self.journal.operation("claim");
        claim.arg(self.thread.as_str()).arg(self.token.as_str()).arg(millis(self.journal.claim_ttl));
        self.journal.link.run(&claim).await
    }
}
