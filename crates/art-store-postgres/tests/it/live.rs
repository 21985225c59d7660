//! Behind PgBouncer in transaction mode.

use std::{fs, net::TcpListener, os::unix::fs::MetadataExt, process::Stdio};

use art_core::{ThreadId, journal::Journal};
use art_testkit::PostgresServer;
use tokio::process::Command;

use crate::{eventually, is_busy, open, sql};

#[tokio::test]
#[ignore = "needs PostgreSQL and pgbouncer; run `cargo xtask live -p art-store-postgres`"]
async fn it_conforms_behind_a_transaction_pooler() {
    let (server, folder) = (PostgresServer::start_with(["fsync=off"]).unwrap(), tempfile::tempdir().unwrap());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let user = if folder.path().metadata().unwrap().uid() == 0 { "user = nobody" } else { "" };
    // Taking the server's connections in turn brings out whatever relies on a session.
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n\
         server_round_robin = 1\n{user}\n",
        server.port()
    );
    fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
    let mut pooler = Command::new("pgbouncer");
    let _pooler =
        pooler.arg("pgbouncer.ini").current_dir(&folder).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let through =
        |schema: &str| open(&format!("postgres://postgres@127.0.0.1:{port}/postgres?listen=false&schema={schema}"));
    let (holder, other, thread) = (through("art"), through("art"), "t".into());
    eventually(async || holder.summary(&thread).await.is_ok()).await;

    let claim = holder.claim(&thread).await.unwrap();
    art_testkit::conformance::journal(|| async { through(ThreadId::generate().as_str()) }).await;
    for _ in 0..8 {
        assert!(is_busy(&other, &thread).await);
    }
    assert!(other.changes().is_none());
    drop((claim, holder, other));
    eventually(async || sql(&server, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'").await == "0").await;
}
