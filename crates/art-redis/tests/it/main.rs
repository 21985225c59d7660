//! The link, on servers that the tests start. Failovers are tested with the workers, in `art-queue`.

use art_core::{Error, ErrorKind};
use art_redis::Link;
use art_testkit::RedisServer;
use redis::{Script, cmd};

async fn tell(link: &Link, words: &[&str]) {
    link.command::<()>(cmd(words[0]).arg(&words[1..])).await.unwrap();
}

/// A write in each form that the link takes.
async fn write(link: &Link) -> [Result<(), Error>; 5] {
    let script = Script::new("redis.call('SET', 'key', 1)");
    [
        link.command(cmd("SET").arg("key").arg(1)).await,
        link.script(&script.prepare_invoke()).await,
        link.pipeline(redis::pipe().get("key").set("key", 1)).await,
        link.pipeline(redis::pipe().atomic().get("key").set("key", 1)).await,
        link.pipeline(redis::pipe().invoke_script(&script.prepare_invoke())).await,
    ]
}

async fn assert_refused_for_now(link: &Link, cause: &str) {
    for outcome in write(link).await {
        let error = outcome.expect_err(cause);
        assert!(error.is_transient(), "{cause}: {error}");
    }
    let error = link.command::<()>(cmd("SET").arg("key").arg(1)).await.unwrap_err();
    assert!(error.message().contains(cause), "{cause}: {error}");
}

async fn assert_writable(link: &Link) {
    write(link).await.into_iter().for_each(Result::unwrap);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_passing_refusal_is_transient_in_every_form() {
    let (redis, mut gone) = (RedisServer::start().unwrap(), RedisServer::start().unwrap());
    gone.stop();
    let link = Link::new(&redis.url()).unwrap();
    for (setting, cause) in [("maxmemory", "OOM"), ("min-replicas-to-write", "NOREPLICAS")] {
        tell(&link, &["CONFIG", "SET", setting, "1"]).await;
        assert_refused_for_now(&link, cause).await;
        tell(&link, &["CONFIG", "SET", setting, "0"]).await;
        assert_writable(&link).await;
    }
    tell(&link, &["REPLICAOF", "127.0.0.1", &gone.port().to_string()]).await;
    assert_refused_for_now(&link, "read only").await;
    tell(&link, &["CONFIG", "SET", "replica-serve-stale-data", "no", "replica-read-only", "no"]).await;
    assert_refused_for_now(&link, "MASTER is down").await;
    tell(&link, &["REPLICAOF", "NO", "ONE"]).await;
    assert_writable(&link).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_server_that_cannot_save_refuses_for_now() {
    let redis = RedisServer::start_with(["--save", "3600 1"]).unwrap();
    let link = Link::new(&redis.url()).unwrap();
    let (_, folder): (String, String) = link.command(cmd("CONFIG").arg("GET").arg("dir")).await.unwrap();
    std::fs::create_dir(format!("{folder}/dump.rdb")).unwrap();
    tell(&link, &["BGSAVE"]).await;
    while link.command::<()>(&cmd("PING")).await.is_ok() {}
    assert_refused_for_now(&link, "MISCONF").await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_busy_server_refuses_old_and_new_connections_for_now() {
    let redis = RedisServer::start_with(["--busy-reply-threshold", "10"]).unwrap();
    let (old, new) = (Link::new(&redis.url()).unwrap(), Link::new(&format!("{}/1", redis.url())).unwrap());
    let spinner = old.fork();
    tokio::spawn(async move { spinner.command::<()>(cmd("EVAL").arg("while true do end").arg(0)).await });
    while old.command::<()>(&cmd("PING")).await.is_ok() {}
    assert_refused_for_now(&old, "busy").await;
    assert_refused_for_now(&new, "busy").await;
    tell(&old, &["SCRIPT", "KILL"]).await;
    while old.command::<()>(&cmd("PING")).await.is_err() {}
    assert_writable(&new).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_first_request_after_a_restart_works() {
    let mut redis = RedisServer::start().unwrap();
    let link = Link::new(&redis.url()).unwrap();
    assert_writable(&link).await;
    redis.restart().unwrap();
    assert_writable(&link).await;
    redis.stop();
    assert_refused_for_now(&link, "cannot be reached").await;
    redis.restart().unwrap();
    assert_writable(&link).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_wrong_request_or_login_is_not_transient() {
    let redis = RedisServer::start_with(["--requirepass", "right-word"]).unwrap();
    for (login, kind) in
        [(":right-word@", ErrorKind::Storage), (":wrong-word@", ErrorKind::Auth), ("", ErrorKind::Auth)]
    {
        for database in [0, 1] {
            let link = Link::new(&format!("redis://{login}127.0.0.1:{}/{database}", redis.port())).unwrap();
            let error = link.command::<()>(cmd("INCRBY").arg("key").arg("OOM")).await.unwrap_err();
            assert_eq!((error.kind(), error.is_transient()), (kind, false), "{error}");
            assert!(!format!("{error:?} {link:?}").contains("-word"));
        }
    }
}
