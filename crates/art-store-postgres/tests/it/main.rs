//! The PostgreSQL journal, on servers that the tests start. A server takes seconds to create, so checks share them.

use art_core::ThreadId;
use art_store_postgres::PostgresJournal;
use art_testkit::PostgresServer;

/// The URL of a journal that nothing has used yet.
fn fresh(url: &str) -> String {
    format!("{url}?schema={}", ThreadId::generate())
}

fn open(url: &str) -> PostgresJournal {
    PostgresJournal::new(url).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn it_conforms() {
    let server = PostgresServer::start().unwrap();
    art_testkit::conformance::journal(|| async { open(&fresh(&server.url())) }).await;
}
