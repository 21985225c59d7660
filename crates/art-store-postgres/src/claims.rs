//! A thread's claim: a row that counts for as long as its holder is [present](crate::presence).

use std::sync::Arc;

use art_core::{Error, ErrorKind, Result, ThreadId, journal::ThreadClaim};
use tokio::{runtime::Handle, time::sleep};
use tokio_postgres::{Row, types::Type};

use crate::{
    database::{Database, TRY_AGAIN},
    presence::Presence,
    rows::{column, index_key},
};

#[derive(Clone)]
struct Claim {
    database: Arc<Database>,
    presence: Arc<Presence>,
    thread: ThreadId,
    ticket: i64,
}

/// Ends a claim that is dropped, also while it is being asked for.
struct Guard {
    claim: Claim,
    may_have_row: bool,
}

pub(crate) async fn take(database: &Arc<Database>, presence: &Arc<Presence>, thread: &ThreadId) -> Result<ThreadClaim> {
    let busy = || Error::new(ErrorKind::ThreadBusy, format!("thread {thread} has a run going; wait for it"));
    let ticket = database.held.reserve(thread).ok_or_else(busy)?;
    let claim = Claim { database: database.clone(), presence: presence.clone(), thread: thread.clone(), ticket };
    let mut guard = Guard { claim, may_have_row: true };
    if !guard.claim.ask().await? {
        guard.may_have_row = false;
        return Err(busy());
    }
    database.held.grant(thread);
    Ok(ThreadClaim::new(guard.release()))
}

pub(crate) async fn is_claimed(database: &Database, thread: &ThreadId) -> Result<bool> {
    // A row of this process may be one whose release is on its way.
    let sql = format!(
        "SELECT CASE holder WHEN $2 THEN $3 ELSE NOT pg_try_advisory_xact_lock_shared(holder) END
         FROM {}.claims WHERE key = $1",
        database.schema
    );
    let key = index_key(thread.as_str());
    let is_ours = database.held.has(thread);
    let rows =
        database.read(&sql, &[(&key, Type::BYTEA), (&database.identity, Type::INT8), (&is_ours, Type::BOOL)]).await?;
    Ok(!rows.is_empty() && column(rows.first(), 0)?)
}

impl Claim {
    async fn ask(&self) -> Result<bool> {
        let attempt = || async {
            self.presence.establish(&self.database).await?;
            self.call("claim_1").await
        };
        loop {
            let rows = self.database.retry_for(self.database.write_patience(), attempt).await?;
            match column(rows.first(), 0)? {
                "lapsed" => sleep(TRY_AGAIN).await,
                state => return Ok(state == "held"),
            }
        }
    }

    async fn release(&self) {
        if let Err(error) = self.call("release_1").await {
            tracing::debug!(thread = %self.thread, %error, "a claim is left for the next heartbeat to end");
        }
    }

    async fn call(&self, function: &str) -> Result<Vec<Row>> {
        let Database { schema, identity, .. } = &*self.database;
        let sql = format!("SELECT {schema}.{function}($1, $2, $3)");
        let key = index_key(self.thread.as_str());
        self.database.query(&sql, &[(&key, Type::BYTEA), (identity, Type::INT8), (&self.ticket, Type::INT8)], 0).await
    }
}

impl Guard {
    async fn release(mut self) {
        self.claim.release().await;
        self.may_have_row = false;
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.claim.database.held.remove(&self.claim.thread);
        if self.may_have_row
            && let Ok(runtime) = Handle::try_current()
        {
            let claim = self.claim.clone();
            runtime.spawn(async move { claim.release().await });
        }
    }
}
