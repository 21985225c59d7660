//! `art mcp`, and MCP servers in a run.

#[path = "../../../art-mcp/tests/it/protected.rs"]
mod protected;

use std::process::Stdio;

use art_testkit::ScriptedReply;
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use self::protected::Protected;
use crate::sandbox::{Outcome, Sandbox};

#[tokio::test]
async fn a_login_without_a_browser_serves_every_process_and_is_never_printed() {
    let site = Protected::start().await;
    let (sandbox, provider) = Sandbox::scripted([ScriptedReply::tool_call("wiki__t", json!({})), "Done.".into()]).await;
    std::fs::write(sandbox.home().join("art.toml"), format!("mcp.wiki.url = '{}'", site.url())).unwrap();
    let before = sandbox.art(&["mcp", "list"]).await;
    assert!(before.stdout.ends_with("it needs a login; run `art mcp login wiki`\n"), "{}", before.stdout);
    assert_eq!((before.code, before.stderr.as_str()), (1, ""));

    let mut login = sandbox.command(&["mcp", "login", "wiki"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
    let mut address = String::new();
    while !address.starts_with("http") {
        address = lines.next_line().await.unwrap().unwrap();
    }
    let pasted = format!("a typo\n {} \r\n", site.agree(&address));
    login.stdin.take().unwrap().write_all(pasted.as_bytes()).await.unwrap();
    assert_eq!(Outcome::from(login.wait_with_output().await.unwrap()).stdout, "Logged in to `wiki`.\n");

    site.state.lock().unwrap().is_access_revoked = true;
    let list = || sandbox.command(&["mcp", "list", "--json"]).env("RUST_LOG", "trace,rmcp=trace").output();
    for output in join_all([list(), list(), list()]).await {
        let outcome = Outcome::from(output.unwrap());
        assert_eq!(outcome.json(0)["servers"][0]["tools"][0]["name"], "wiki__t");
        assert!(!outcome.stderr.contains("private-"), "{}", outcome.stderr);
    }
    assert_eq!(site.state.lock().unwrap().refreshes, 1);

    assert_eq!(sandbox.art(&["run", "--yes", "Go."]).await.stdout, "Done.\n");
    assert!(provider.requests()[1].body.to_string().contains("served"));
    assert_eq!(sandbox.art(&["mcp", "logout", "wiki", "--json"]).await.json(0)["was_logged_in"], true);
    let unknown = sandbox.art(&["mcp", "login", "wikki"]).await;
    assert!(unknown.code == 2 && unknown.stderr.contains("the nearest one is `wiki`"), "{}", unknown.stderr);
}
