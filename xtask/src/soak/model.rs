//! Mock Ollama servers, which give synthetic replies after a fixed time. Each function returns its server's port.

use std::{io, thread, time::Duration};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::server;

pub(super) const ANSWER: &str = "hello";
pub(super) const EFFECTS: &str = "effects.log";

pub(super) fn for_steps(delay: Duration) -> io::Result<u16> {
    let reply = stream(&said(&format!("ACTION: finish\nRESULT: {ANSWER}\nREASONING: asked")));
    server::serve(move |_| {
        thread::sleep(delay);
        reply.clone()
    })
}

/// The agent `lead` gives a job's number to `billing`, which adds it to [`EFFECTS`] and answers `paid NUMBER`. If it is
/// not told that this worked, it answers `unsure NUMBER` and what it was told. `lead` repeats the answer.
pub(super) fn for_team(delay: Duration) -> io::Result<u16> {
    server::serve(move |request| {
        thread::sleep(delay);
        stream(&team_reply(&serde_json::from_slice(request).unwrap_or_default()))
    })
}

/// Fails unless the team's answer fits how often the effect happened. Says whether the run was told of a cut-off.
pub(super) fn check_effect(number: usize, answer: &str, times: usize) -> Result<bool> {
    let is_unsure = answer.starts_with(&format!("unsure {number}:")) && answer.contains("unknown");
    let fits = if is_unsure { times <= 1 } else { answer == format!("paid {number}") && times == 1 };
    ensure!(fits, "job {number} had its effect {times} times, and answered: {answer}");
    Ok(is_unsure)
}

fn team_reply(request: &Value) -> Value {
    let messages = request["messages"].as_array().map(Vec::as_slice).unwrap_or_default();
    let text = |message: &Value| message["content"].as_str().unwrap_or_default().to_owned();
    let number = messages.iter().rfind(|message| message["role"] == "user").map(text).unwrap_or_default();
    let outcome = messages.last().filter(|last| last["role"] == "tool").map(text);
    let is_lead = request["tools"][0]["function"]["name"] == "billing";
    match (is_lead, outcome) {
        (true, None) => call("billing", &json!({"task": number})),
        (true, Some(answer)) => said(&without_tags(&answer)),
        (false, None) => call("shell", &json!({"command": format!("echo {number} >> {EFFECTS} && echo booked")})),
        (false, Some(output)) if output.contains("booked") => said(&format!("paid {number}")),
        (false, Some(output)) => said(&format!("unsure {number}: {output}")),
    }
}

/// ART puts a tool's output between two tags, each on a line of its own.
fn without_tags(output: &str) -> String {
    output.lines().filter(|line| !line.starts_with('<')).collect::<Vec<_>>().join(" ")
}

fn said(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

fn call(tool: &str, arguments: &Value) -> Value {
    json!({"role": "assistant", "content": "", "tool_calls": [{"function": {"name": tool, "arguments": arguments}}]})
}

fn stream(message: &Value) -> String {
    let reply = json!({"model": "m", "message": message, "done": false});
    let end = json!({"model": "m", "message": said(""), "done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 3});
    format!("{reply}\n{end}\n")
}
