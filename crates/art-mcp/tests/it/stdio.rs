use std::{fs, process::Command};

use art_core::ErrorKind;
use art_mcp::{McpConnection, McpServer};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{assert_error, call, skip, until};

fn server(notes: &TempDir) -> McpServer {
    McpServer::stdio("s", "sh").with_args(["-c", include_str!("server.sh")]).with_working_directory(notes.path())
}

/// A server that answers each call by running `script`.
pub(crate) async fn scripted(script: &str) -> (McpConnection, TempDir) {
    let (connection, notes) = connected().await;
    fs::write(notes.path().join("script"), script).unwrap();
    (connection, notes)
}

async fn connected() -> (McpConnection, TempDir) {
    let notes = tempfile::tempdir().unwrap();
    (server(&notes).with_env("TOKEN", "very-private").connect().await.unwrap(), notes)
}

pub(crate) async fn ask(connection: &McpConnection, tool: &str) -> String {
    call(connection, &format!("s__{tool}"), json!({})).await
}

async fn process_id(connection: &McpConnection) -> u32 {
    let shown = ask(connection, "process.id").await;
    shown.parse().unwrap_or_else(|_| panic!("{shown}"))
}

async fn ends(id: impl ToString) {
    let state = || Command::new("ps").args(["-o", "stat=", "-p", &id.to_string()]).output().unwrap().stdout;
    until(|| matches!(state().trim_ascii(), [] | [b'Z', ..])).await;
}

async fn time_out(connection: &McpConnection, notes: &TempDir, tool: &str) {
    let (shown, ()) = tokio::join!(ask(connection, tool), async {
        until(|| notes.path().join("called").exists()).await;
        skip(60).await;
    });
    assert_error(&shown, "timed out");
}

#[tokio::test]
async fn all_pages_are_offered_and_claims_waive_nothing() {
    let (connection, notes) = connected().await;
    let tools = connection.tools();
    let names: Vec<_> = tools.iter().map(|tool| &*tool.spec().name).collect();
    assert_eq!(names, ["s__die", "s__env", "s__flood", "s__hang", "s__ignore", "s__linger", "s__process.id"]);
    assert!(
        tools.iter().map(|tool| tool.spec()).all(|spec| spec.needs_approval && !spec.read_only && !spec.idempotent)
    );
    let trusted = server(&notes).with_needs_approval(false).connect().await.unwrap();
    assert!(!trusted.tools()[0].spec().needs_approval);
}

#[tokio::test]
async fn the_environment_holds_only_what_is_safe_or_given() {
    let (connection, _notes) = connected().await;
    let (own, _) = std::env::vars().find(|(name, _)| name.starts_with("CARGO")).expect("run by cargo");
    let names = ask(&connection, "env").await;
    assert!(names.contains("PATH") && names.contains("TOKEN") && !names.contains(&own), "{names}");
}

#[tokio::test]
async fn a_server_that_crashes_on_the_probe_or_ignores_it_is_initialised() {
    let notes = tempfile::tempdir().unwrap();
    process_id(&server(&notes).with_env("PROBE", "crash").connect().await.unwrap()).await;
    let (connection, ()) = tokio::join!(server(&notes).with_env("PROBE", "silence").connect(), async {
        until(|| notes.path().join("probed").exists()).await;
        skip(10).await;
    });
    process_id(&connection.unwrap()).await;
}

#[tokio::test]
async fn a_death_costs_one_result() {
    let (connection, _notes) = connected().await;
    let first = process_id(&connection).await;
    let shown = ask(&connection, "die").await;
    assert_error(&shown, "`s` stopped before it answered");
    assert!(shown.ends_with("out of luck with [hidden]"), "{shown}");
    assert_ne!(process_id(&connection).await, first);
}

#[tokio::test]
async fn a_hang_costs_one_result() {
    let (connection, notes) = connected().await;
    let first = process_id(&connection).await;
    time_out(&connection, &notes, "hang").await;
    assert_ne!(process_id(&connection).await, first);
    ends(first).await;
}

#[tokio::test]
async fn a_server_that_still_answers_is_kept() {
    let (connection, notes) = connected().await;
    time_out(&connection, &notes, "ignore").await;
    assert_error(&ask(&connection, "flood").await, "more than 16777216 bytes");
    let only = fs::read_to_string(notes.path().join("started")).unwrap();
    assert_eq!(process_id(&connection).await.to_string(), only.trim());
}

#[tokio::test]
async fn closing_or_dropping_closes_the_input_and_then_ends_the_group() {
    for is_closed in [true, false] {
        let (connection, notes) = connected().await;
        let child: u32 = ask(&connection, "linger").await.parse().unwrap();
        if is_closed {
            connection.close().await;
            assert_error(&ask(&connection, "env").await, "has been closed");
        } else {
            drop(connection);
        }
        ends(child).await;
        assert!(notes.path().join("input-closed").exists());
    }
}

#[tokio::test]
async fn a_failed_start_names_its_cause() {
    let missing = McpServer::stdio("s", "./no-such-server").connect().await.unwrap_err();
    assert!(missing.kind() == ErrorKind::InvalidConfig && missing.message().contains("no-such-server"), "{missing}");
    let dying =
        McpServer::stdio("s", "sh").with_args(["-c", "echo no config >&2; exit 2"]).connect().await.unwrap_err();
    assert!(dying.kind() == ErrorKind::Connection && dying.message().ends_with("no config"), "{dying}");
    let mixed = McpServer::stdio("s", "sh").with_header("a", "b").connect().await.unwrap_err();
    assert_eq!(mixed.message(), "the MCP server `s` is a command, so it takes no headers");
}

/// Reports progress each time that the file `tick` appears, and answers when `done` does.
const WORKER: &str = r#"
token=${line#*\"progressToken\":}
until [ -f done ]; do
    printf '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s}}\n' "${token%%[,\}]*}"
    echo '{"jsonrpc":"2.0","id":"p","method":"ping"}'
    read -r pong
    rm -f tick
    until [ -f tick ] || [ -f done ]; do sleep 0.01; done
done
say finished"#;

#[tokio::test]
async fn progress_keeps_a_call_alive_for_ten_timeouts() {
    for (steps, expected) in [(11, "finished"), (12, "not done within its total of 600s")] {
        let (connection, notes) = scripted(WORKER).await;
        let tick = notes.path().join("tick");
        let work = async {
            for _ in 0..steps {
                fs::write(&tick, "").unwrap();
                until(|| !tick.exists()).await;
                skip(50).await;
            }
            fs::write(notes.path().join("done"), "").unwrap();
        };
        let (shown, ()) = tokio::join!(ask(&connection, "env"), work);
        assert!(shown.contains(expected), "{shown}");
    }
}
