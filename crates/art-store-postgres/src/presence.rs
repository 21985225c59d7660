//! Shows other processes that this one lives, by one advisory lock for all its claims.
//!
//! The lock belongs to an open transaction, which a pooler too keeps on one connection. The server ends it when the
//! connection closes or has been silent for 15 seconds. It holds no snapshot, so it does not hold back vacuuming.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::Result;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_postgres::types::Type;

use crate::{
    connection::{Connection, Parameter, Task},
    database::{Database, TRY_AGAIN},
    failure::silence,
    lock,
    rows::{column, index_key},
};

const HEARTBEAT: Duration = Duration::from_secs(3);
const EXPIRY: &str = "SET LOCAL idle_in_transaction_session_timeout = '15s'";

/// How the last try to take the lock went, once there has been one.
type Outcome = Option<Result<()>>;

#[derive(Default)]
pub(crate) struct Presence(Mutex<Option<(Task, watch::Receiver<Outcome>)>>);

impl Presence {
    /// Returns when this process has its lock. It then keeps it, and takes it again after an outage.
    pub(crate) async fn establish(&self, database: &Arc<Database>) -> Result<()> {
        let mut outcome = {
            let mut keeper = lock(&self.0);
            keeper.take_if(|(task, _)| task.0.is_finished());
            let start = || {
                let (sender, receiver) = watch::channel(None);
                (Task(tokio::spawn(keep_lock(database.clone(), sender))), receiver)
            };
            keeper.get_or_insert_with(start).1.clone()
        };
        let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(silence()))
    }
}

async fn keep_lock(database: Arc<Database>, outcome: watch::Sender<Outcome>) {
    loop {
        match take_lock(&database).await {
            Ok(mut connection) => {
                outcome.send_replace(Some(Ok(())));
                // Nothing is listened for here, so the wait ends early only if the connection does.
                while timeout(HEARTBEAT, connection.notification()).await.is_err()
                    && renew(&database, &connection).await.is_ok()
                {}
                outcome.send_replace(None);
            }
            Err(error) => {
                outcome.send_replace(Some(Err(error)));
                if !database.held.any() {
                    return;
                }
                sleep(TRY_AGAIN).await;
            }
        }
    }
}

/// Takes the lock, and with it the claims that nobody else has taken meanwhile.
async fn take_lock(database: &Database) -> Result<Connection> {
    let Database { schema, identity, .. } = database;
    let connection = database.connect().await?;
    let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED; {EXPIRY}; SELECT pg_advisory_xact_lock({identity})");
    connection.execute(&begin).await?;

    let claims = database.held.granted();
    let (keys, tickets): (Vec<_>, Vec<_>) = claims.iter().map(|(id, ticket)| (index_key(id.as_str()), *ticket)).unzip();
    let parameters: [Parameter; _] = [(identity, Type::INT8), (&keys, Type::BYTEA_ARRAY), (&tickets, Type::INT8_ARRAY)];
    let rows = connection.query(&format!("SELECT {schema}.restore_1($1, $2, $3)"), &parameters, 0).await?;
    let lost: Vec<i64> = column(rows.first(), 0)?;
    for (thread, _) in claims.iter().filter(|(_, ticket)| lost.contains(ticket)) {
        tracing::warn!(%thread, "another process has claimed the thread");
    }
    renew(database, &connection).await?;
    Ok(connection)
}

/// Ends the claims whose release did not get through, and goes on in a new transaction, so that none grows old.
/// A lock of the session bridges the two.
async fn renew(database: &Database, connection: &Connection) -> Result<()> {
    let Database { schema, identity, .. } = database;
    let (in_use, last) = database.held.tickets();
    let renewal = format!(
        "DELETE FROM {schema}.claims
         WHERE holder = {identity} AND ticket <= {last} AND ticket NOT IN (SELECT unnest(ARRAY{in_use:?}::bigint[]));
         SELECT pg_advisory_lock({identity});
         COMMIT AND CHAIN;
         {EXPIRY};
         SELECT pg_advisory_xact_lock({identity}), pg_advisory_unlock({identity})"
    );
    connection.execute(&renewal).await
}
