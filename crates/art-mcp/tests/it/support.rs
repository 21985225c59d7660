use std::time::Duration;

use art_core::{ToolCall, ToolContext};
use art_mcp::McpConnection;
use art_tools::ToolRegistry;
use serde_json::Value;

/// What a model is shown when it calls a tool through a registry that holds all of the server's tools.
pub(crate) async fn call(connection: &McpConnection, name: &str, arguments: Value) -> String {
    let registry = ToolRegistry::new();
    for tool in connection.tools() {
        registry.register(tool).unwrap();
    }
    registry
        .call(&ToolCall::new(name, arguments.to_string()), &ToolContext::new().with_autonomous(false))
        .await
        .render()
        .into_owned()
}

#[track_caller]
pub(crate) fn assert_error(shown: &str, words: &str) {
    assert!(shown.starts_with("[ERROR]") && shown.contains(words), "expected an error with {words:?}: {shown}");
}

pub(crate) async fn until(holds: impl Fn() -> bool) {
    for _ in 0..3_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came to pass");
}

/// Moves the clock on at once. It runs again afterwards, since real processes and sockets need their time.
pub(crate) async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
