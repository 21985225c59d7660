//! Tells other processes which threads have changed, on a channel that is named after the schema.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{Result, ThreadId};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_postgres::types::Type;

use crate::{
    connection::{ANSWER_TIMEOUT, Connection, Task},
    database::Database,
    lock,
};

/// Commits that notify take turns throughout the server, so a run's progress is gathered for this long.
const GATHERING: Duration = Duration::from_millis(50);
const LONGEST_PAYLOAD: usize = 7999;
const LISTEN_AGAIN: Duration = Duration::from_secs(1);
const CHANGES_KEPT: usize = 256;

/// The payload that tells of a change, unless the id is too long for one.
pub(crate) fn hint(database: &Database, thread: &ThreadId) -> Option<String> {
    serde_json::to_string(&(database.identity, thread)).ok().filter(|payload| payload.len() <= LONGEST_PAYLOAD)
}

/// The threads whose progress has not been told yet.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<HashSet<ThreadId>>>);

impl Progress {
    pub(crate) fn tell_soon(&self, database: &Arc<Database>, thread: &ThreadId) {
        let mut untold = lock(&self.0);
        if untold.is_empty() {
            tokio::spawn(self.clone().tell(database.clone()));
        }
        untold.insert(thread.clone());
    }

    async fn tell(self, database: Arc<Database>) {
        sleep(GATHERING).await;
        let threads = std::mem::take(&mut *lock(&self.0));
        let hints: Vec<_> = threads.iter().filter_map(|thread| hint(&database, thread)).collect();
        let sql = "SELECT count(pg_notify($1, hint)) FROM unnest($2) hint";
        let channel = &database.address.schema;
        if let Err(error) = database.query(sql, &[(channel, Type::TEXT), (&hints, Type::TEXT_ARRAY)], 0).await {
            tracing::debug!(%error, "other processes were not told of changes");
        }
    }
}

/// Listens from the first poll until the stream is dropped, and again after an outage.
pub(crate) fn listen(database: Arc<Database>) -> BoxStream<'static, ThreadId> {
    let start = async move {
        let (sender, mut receiver) = mpsc::channel(CHANGES_KEPT);
        let listener = Task(tokio::spawn(async move {
            loop {
                if let Err(error) = forward(&database, &sender).await {
                    tracing::debug!(%error, "changes cannot be listened for");
                }
                sleep(LISTEN_AGAIN).await;
            }
        }));
        stream::poll_fn(move |context| {
            let _owned = &listener;
            receiver.poll_recv(context)
        })
    };
    stream::once(start).flatten().boxed()
}

async fn forward(database: &Database, changes: &mpsc::Sender<ThreadId>) -> Result<()> {
    let mut connection = Connection::open(&database.address).await?;
    loop {
        // Asking again after a silence finds a connection that has broken unnoticed.
        connection.execute(&format!("LISTEN {}", database.schema)).await?;
        while let Ok(notification) = timeout(ANSWER_TIMEOUT, connection.notification()).await {
            let Some(notification) = notification else { return Ok(()) };
            if let Ok((sender, thread)) = serde_json::from_str::<(i64, ThreadId)>(notification.payload())
                && sender != database.identity
            {
                // This fails only when the stream is dropped, which ends the task.
                let _ = changes.send(thread).await;
            }
        }
    }
}
