//! The journal port.

use std::{sync::Arc, time::Duration};

use art_core::{
    Error, ErrorKind, Result, ThreadId, async_trait,
    journal::{Journal, Matches, Record, ThreadClaim, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals},
};
use art_redis::Link;
use redis::{FromRedisValue, ScriptInvocation};
use tokio::time::Instant;

use crate::{append, batches::Batches, claim, digests, held::HeldClaims, scripts, search, select};

/// Records or summaries in one request, so that no request holds Redis for long.
pub(crate) const PAGE: usize = 500;
/// A run waits this long for Redis to come back: giving up would forget what a tool has just done.
pub(crate) const RUN_PATIENCE: Duration = Duration::from_secs(86_400);
const WRITE_PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const TRY_AGAIN: Duration = Duration::from_millis(200);
const SHORTEST_CLAIM: Duration = Duration::from_millis(100);
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Keeps threads in Redis. Cheap to clone, and its `Debug` form has no password.
///
/// While it or a clone holds a claim, as it does during a run, reading and writing threads waits up to a day for a
/// Redis that is away or refuses. Otherwise a write waits 30 seconds and a read fails at once, with a transient error.
#[derive(Clone, Debug)]
pub struct RedisJournal {
    link: Link,
    pub(crate) appends: Arc<Batches>,
    pub(crate) claims: HeldClaims,
    pub(crate) claim_ttl: Duration,
    pub(crate) prefix: String,
    pub(crate) retention: Option<Duration>,
}

impl RedisJournal {
    /// The journal at a `redis://` or `redis+sentinel://` URL, which with TLS begin with `rediss`. It connects on first
    /// use, and again after an outage.
    pub fn new(url: &str) -> Result<Self> {
        let link = Link::new(url)?;
        let prefix = "savant:".to_owned();
        Ok(Self {
            appends: Batches::new(link.clone(), prefix.clone()),
            link,
            claims: HeldClaims::default(),
            claim_ttl: Duration::from_secs(15),
            prefix,
            retention: None,
        })
    }

    /// Sets what every key begins with; `savant` by default, as for the queue.
    pub fn with_prefix(self, prefix: &str) -> Self {
        let prefix = format!("{}:", prefix.trim_end_matches(':'));
        Self { appends: Batches::new(self.link.clone(), prefix.clone()), prefix, ..self }
    }

    /// Deletes a thread this long after its last record, unless it has an open wait. By default threads stay.
    ///
    /// A child stays as long as its parent, and its records count as the parent's too.
    pub fn with_retention(self, retention: Duration) -> Self {
        Self { retention: Some(retention), ..self }
    }

    /// Sets how long the claim of a dead process lasts; 15 seconds by default, and at least 100 ms.
    pub fn with_claim_ttl(self, ttl: Duration) -> Self {
        Self { claim_ttl: ttl.clamp(SHORTEST_CLAIM, CENTURY), ..self }
    }

    pub(crate) fn operation(&self, name: &str) -> ScriptInvocation<'static> {
        scripts::journal(&self.prefix, name)
    }

    /// Runs an operation, and [tries again](retry_for) for as long as `patience`.
    pub(crate) async fn run<T: FromRedisValue>(
        &self,
        operation: &ScriptInvocation<'_>,
        patience: Duration,
    ) -> Result<T> {
        retry_for(patience, || self.link.script(operation)).await
    }

    /// With no run going, the reader is a person, who would rather hear of an outage at once.
    fn read_patience(&self) -> Duration {
        if self.claims.any() { RUN_PATIENCE } else { Duration::ZERO }
    }

    pub(crate) fn write_patience(&self) -> Duration {
        self.read_patience().max(WRITE_PATIENCE)
    }
}

#[async_trait]
impl Journal for RedisJournal {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        append::records(self, thread, records).await
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        while records.len() < limit {
            let first = from.min(u32::MAX.into()) + records.len() as u64;
            let count = PAGE.min(limit - records.len());
            let mut read = self.operation("read");
            read.arg(thread.as_str()).arg(first).arg(first + count as u64 - 1);
            let page: Vec<String> = self.run(&read, self.read_patience()).await?;
            for json in &page {
                records.push(Record::from_json(json)?);
            }
            if page.len() < count {
                break;
            }
        }
        Ok(records)
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        let json: Option<String> =
            self.run(self.operation("summary").arg(thread.as_str()), self.read_patience()).await?;
        json.as_deref().map(parse_summary).transpose()
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.select(&ThreadFilter::default(), query).await
    }

    async fn select(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        select::threads(self, filter, query).await
    }

    async fn search(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
        search::threads(self, filter, query).await
    }

    async fn totals(&self, since: Timestamp) -> Result<Totals> {
        digests::totals(self, since).await
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        let retention = self.retention.map_or(0, millis);
        self.run(self.operation("delete").arg(thread.as_str()).arg(retention), self.write_patience()).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        claim::take(self, thread).await
    }

    async fn is_claimed(&self, thread: &ThreadId) -> Result<bool> {
        self.run(self.operation("is_claimed").arg(thread.as_str()), self.read_patience()).await
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        // A cache is not worth waiting out an outage for.
        self.run(self.operation("save_snapshot").arg(thread.as_str()).arg(snapshot), Duration::ZERO).await
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        self.run(self.operation("snapshot").arg(thread.as_str()), self.read_patience()).await
    }
}

/// Makes a request, and tries again for as long as `patience` while Redis is away or refuses.
pub(crate) async fn retry_for<T, F: Future<Output = Result<T>>>(
    patience: Duration,
    request: impl Fn() -> F,
) -> Result<T> {
    let deadline = Instant::now() + patience;
    loop {
        let error = match request().await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        if !error.is_transient() || Instant::now() >= deadline {
            let message = format!("the journal cannot be used: {}", error.message());
            return Err(Error::new(ErrorKind::Storage, message).with_transient(error.is_transient()));
        }
        tokio::time::sleep(TRY_AGAIN).await;
    }
}

/// A duration as Redis takes one: at least 1, and far from overflowing.
pub(crate) fn millis(duration: Duration) -> u64 {
    (duration.min(CENTURY).as_millis() as u64).max(1)
}

pub(crate) fn parse_summary(json: &str) -> Result<ThreadSummary> {
    serde_json::from_str(json).map_err(bad_summary)
}

pub(crate) fn bad_summary(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("a thread's summary in Redis is not valid: {error}"))
}
