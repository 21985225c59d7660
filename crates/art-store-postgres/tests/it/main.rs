//! The PostgreSQL journal, on servers that the tests start. A server takes seconds to create, so checks share them.
#![cfg(unix)]

mod live;
mod outages;
mod relay;
mod searching;
mod security;
mod sharing;
mod storing;

use std::time::Duration;

use art_core::{
    ErrorKind, Message, ThreadId,
    journal::{Journal, Record},
};
use art_store_postgres::PostgresJournal;
use art_testkit::PostgresServer;
use tokio_postgres::{NoTls, SimpleQueryMessage};

fn open(url: &str) -> PostgresJournal {
    PostgresJournal::new(url).unwrap()
}

fn in_schema(server: &PostgresServer, schema: &str) -> PostgresJournal {
    open(&format!("{}?schema={schema}", server.url()))
}

fn said(seq: u64) -> Record {
    Record::new(seq, Message::user(format!("message {seq}")).into())
}

/// The first column of each row, a line each.
async fn sql(server: &PostgresServer, statements: &str) -> String {
    let (client, connection) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    tokio::spawn(connection);
    let messages = client.simple_query(statements).await.unwrap();
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    rows.collect::<Vec<_>>().join("\n")
}

async fn is_busy(journal: &PostgresJournal, thread: &ThreadId) -> bool {
    journal.claim(thread).await.is_err_and(|error| error.kind() == ErrorKind::ThreadBusy)
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait).await.expect("the condition never held");
}
