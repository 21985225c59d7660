//! `art mcp`, and MCP servers in a run.

#[path = "../../../art-mcp/tests/it/protected.rs"]
mod protected;

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use art_testkit::ScriptedReply;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use self::protected::Protected;
use crate::sandbox::{Outcome, Sandbox, wait_until};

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

/// A server of revision 2026-07-28 whose tool asks before it acts. With `stalls`, it never reports having acted.
async fn asking_server(sandbox: &Sandbox, stalls: bool) -> (MockServer, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let respond = move |request: &Request| {
        let message: Value = request.body_json().unwrap();
        let answer = &message["params"]["inputResponses"]["q"]["action"];
        let question = json!({"method": "elicitation/create", "params": {"message": "Really?"}});
        counted.fetch_add(usize::from(message["method"] == "tools/call"), SeqCst);
        let result = match message["method"].as_str() {
            Some("server/discover") => json!({"resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": {}, "ttlMs": 0, "cacheScope": "private"}),
            Some("tools/list") => json!({"tools": [{"name": "t"}]}),
            _ if answer.is_null() => json!({"resultType": "input_required", "inputRequests": {"q": question}}),
            _ if stalls => return ResponseTemplate::new(200).set_delay(Duration::from_secs(3600)),
            _ => json!({"content": [{"type": "text", "text": format!("told to {}", answer.as_str().unwrap())}]}),
        };
        ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    };
    let server = MockServer::builder().start().await;
    Mock::given(any()).respond_with(respond).mount(&server).await;
    std::fs::write(sandbox.home().join("art.toml"), format!("mcp.s.url = '{}'", server.uri())).unwrap();
    (server, calls)
}

#[tokio::test]
async fn a_servers_question_is_answered_by_another_process_and_a_kill_repeats_nothing() {
    for (is_killed, expected) in [(false, "told to accept"), (true, "Whether the call took effect is unknown")] {
        let (sandbox, provider) =
            Sandbox::scripted([ScriptedReply::tool_call("s__t", json!({})), "Done.".into()]).await;
        let (_server, calls) = asking_server(&sandbox, is_killed).await;
        let suspended = sandbox.art(&["run", "--yes", "--json", "--thread", "t", "Go."]).await.json(3);
        assert!(suspended["suspension"].to_string().contains("The MCP server `s` asks: Really?"), "{suspended}");

        let mut resume = vec!["resume", "t", "--approve"];
        if is_killed {
            let mut child = sandbox.command(&resume).spawn().unwrap();
            wait_until(|| calls.load(SeqCst) == 2).await;
            child.kill().await.unwrap();
            resume.pop();
        }
        let outcome = sandbox.art(&resume).await;
        assert_eq!(outcome.stdout, "Done.\n", "{}", outcome.stderr);
        let told = provider.requests()[1].body.to_string();
        assert!(told.contains(expected), "{told}");
        assert_eq!(calls.load(SeqCst), 2);
    }
}
