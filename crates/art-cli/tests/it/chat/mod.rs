//! `art chat` on a terminal.

mod commands;
mod screen;
mod steering;
mod threads;

use art_testkit::{ScriptedReply, strict::StrictProvider};
use serde_json::{Value, json};

use crate::{sandbox::Sandbox, terminal::Terminal};

async fn open(sandbox: &Sandbox, flags: &[&str]) -> (Terminal, String) {
    let terminal = Terminal::start(sandbox, &[&["chat", "--thread", "t"], flags].concat(), "");
    let greeting = terminal.prompt().await;
    (terminal, greeting)
}

fn shell(command: &str) -> ScriptedReply {
    ScriptedReply::tool_call("shell", json!({"command": command}))
}

/// Prints 42, and ends once the test [lets it](release).
fn held_command() -> ScriptedReply {
    shell("echo $((6 * 7)); until [ -e go ]; do sleep 0.01; done")
}

fn release(sandbox: &Sandbox) {
    std::fs::write(sandbox.work().join("go"), "").unwrap();
}

fn last_request(provider: &StrictProvider) -> Value {
    provider.requests().pop().unwrap().body
}

/// What the user has said, as the model last read it. The wire joins neighbouring messages.
fn questions(provider: &StrictProvider) -> Vec<String> {
    let request = last_request(provider);
    let asked = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "user");
    asked.flat_map(|message| message["content"].as_str().unwrap().split("\n\n")).map(str::to_owned).collect()
}

#[track_caller]
fn assert_has(screen: &str, text: &str) {
    assert!(screen.contains(text), "no {text:?} in:\n{screen}");
}
