//! `store`, and moving threads between stores.

use std::{fs, path::Path};

use art_core::journal::Record;
use art_testkit::PostgresServer;
use serde_json::json;

use crate::sandbox::Sandbox;

fn fixture(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name).display().to_string()
}

fn normal(export: &str) -> Vec<String> {
    export.lines().map(|line| Record::from_json(line).and_then(|it| it.to_json()).unwrap_or(line.into())).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn a_thread_moves_to_postgres_and_goes_on_there() {
    let mut server = PostgresServer::start().unwrap();
    let (sandbox, _provider) = Sandbox::scripted(["Resumed.", "Hello."]).await;
    let url = server.url().replace("postgres@", "postgres:hidden@");
    fs::write(sandbox.home().join("art.toml"), format!("store = {url:?}")).unwrap();

    for name in ["format-1/loop.jsonl", "format-2/team.jsonl", "format-2/workflow.jsonl"] {
        let imported = sandbox.art(&["threads", "import", &fixture(name), "--json"]).await.json(0);
        let export = sandbox.art(&["threads", "export", imported["thread_id"].as_str().unwrap()]).await.stdout;
        assert_eq!(normal(&export), normal(&fs::read_to_string(fixture(name)).unwrap()));
    }
    assert_eq!(sandbox.art(&["resume", "loop", "--approve", "--json"]).await.json(0)["response"], "Resumed.");
    assert_eq!(sandbox.art(&["run", "--thread", "new", "Hi."]).await.stdout, "Hello.\n");
    assert_eq!(sandbox.art(&["replay", "new"]).await.code, 0);
    assert!(!sandbox.art(&["threads", "export", "new"]).await.stdout.contains("hidden"));
    assert!(!sandbox.home().join("journal.sqlite").exists());
    let place = format!("postgres://127.0.0.1:{}/postgres?schema=art", server.port());
    let doctor = sandbox.art(&["doctor", "--json"]).await.json(0);
    assert_eq!(doctor["setup"][1], json!({"name": "journal", "ok": true, "detail": place}));

    server.stop();
    let away = sandbox.art(&["run", "Hi."]).await;
    assert!(away.code == 1 && away.stderr.contains(&place) && !away.stderr.contains("hidden"), "{}", away.stderr);
}

#[tokio::test]
async fn a_store_that_is_no_postgres_url_is_refused() {
    let (sandbox, _provider) = Sandbox::scripted([""; 0]).await;
    let output = sandbox.command(&["threads", "list"]).env("ART_STORE", "mysql://a:hidden@b").output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && said.contains("ART_STORE") && !said.contains("hidden"), "{said}");
}

#[tokio::test]
async fn an_import_counts_once_in_either_form_and_never_overwrites() {
    let ((first, _provider), second) = (Sandbox::scripted([""; 0]).await, Sandbox::new(""));
    let imported = first.art(&["threads", "import", &fixture("format-2/team.jsonl"), "--json"]).await.json(0);
    let id = imported["thread_id"].as_str().unwrap();
    assert!(imported["imported"].as_array().unwrap().len() > 1, "it has no children: {imported}");
    let lines = first.art(&["threads", "export", id]).await.stdout;
    let save = |name, text: &str| fs::write(second.work().join(name), text).unwrap();
    save("a.json", &first.art(&["threads", "export", id, "--json"]).await.stdout);
    save("b.txt", &format!("\u{feff}{}\r\n", lines.replace('\n', "\r\n")));

    assert_eq!(second.art(&["threads", "import", "a.json"]).await.stdout, format!("{id}\n"));
    assert_eq!(
        second.art(&["threads", "import", "b.txt", "--json"]).await.json(0),
        json!({"thread_id": id, "imported": []})
    );
    let other = second.art(&["threads", "import", &fixture("format-1/loop.jsonl"), "--thread", id, "--json"]).await;
    assert_eq!(other.json(1)["error"]["kind"], "conflict");
    assert_eq!(second.art(&["threads", "export", id]).await.stdout, lines);
}

#[tokio::test]
async fn a_broken_export_imports_nothing() {
    let (sandbox, whole) = (Sandbox::new(""), fs::read_to_string(fixture("format-2/team.jsonl")).unwrap());
    let without_first_line = whole.split_once('\n').unwrap().1;
    for (text, options, cause) in [
        (&whole[..whole.len() - 9], &[][..], "line "),
        (without_first_line, &[], "where record 0 belongs"),
        ("", &[], "no record"),
        (&whole, &["--thread", "renamed"], "its children know"),
    ] {
        fs::write(sandbox.work().join("t.jsonl"), text).unwrap();
        let outcome = sandbox.art(&[&["threads", "import", "t.jsonl"], options].concat()).await;
        assert!(outcome.code == 2 && outcome.stderr.contains(cause), "{cause}: {}", outcome.stderr);
    }
    assert_eq!(sandbox.art(&["threads", "list", "--json"]).await.json(0), json!({"threads": []}));
}
