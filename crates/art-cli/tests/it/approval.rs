//! What is approved is what runs.

use art_testkit::{ScriptedReply, strict::StrictProvider};
use serde_json::json;

use crate::{
    sandbox::Sandbox,
    terminal::{COLUMNS, ROWS, Terminal},
};

const RUN: &[&str] = &["run", "--thread", "t", "--tools", "shell,write_file", "Go."];

fn shell(command: &str) -> ScriptedReply {
    ScriptedReply::tool_call("shell", json!({"command": command}))
}

fn last_result(provider: &StrictProvider) -> String {
    let request = provider.requests().pop().unwrap();
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
}

#[tokio::test]
async fn a_long_call_is_paged_and_a_yes_counts_only_under_its_end() {
    let command = format!("touch first{}\n: {}; touch last", "\n: step".repeat(30), "語".repeat(1_500));
    let (sandbox, _provider) = Sandbox::scripted([shell(&command), "done".into()]).await;
    let mut terminal = Terminal::start(&sandbox, RUN, "");
    let mut seen = String::new();
    loop {
        let page = terminal.page().await;
        let rows: Vec<_> = page.lines().skip_while(|row| !row.starts_with("? ") && !row.starts_with("  ")).collect();
        assert!(rows.len() <= ROWS.into(), "{page}");
        assert!(rows.iter().all(|row| console::measure_text_width(row.trim_end()) <= COLUMNS.into()), "{page}");
        assert!(!sandbox.work().join("first").exists());
        seen.extend(rows.iter().filter_map(|row| row.strip_prefix("  ")));
        terminal.press("y\ry\r");
        if !page.contains("Read on") {
            break;
        }
    }
    assert_eq!(seen, format!("$ {}", command.replace('\n', "")));
    assert_eq!(terminal.exit_code().await, 0);
    assert!(sandbox.work().join("last").exists());
}

#[tokio::test]
async fn keys_from_before_the_prompt_do_not_count_and_a_denial_says_why() {
    let (sandbox, provider) = Sandbox::scripted([shell("touch made"), "done".into()]).await;
    let mut terminal = Terminal::start(&sandbox, RUN, "y\ry");
    terminal.page().await;
    terminal.press("no, use Make\r");
    assert_eq!(terminal.exit_code().await, 0);
    assert!(!sandbox.work().join("made").exists());
    assert!(last_result(&provider).contains("Reason: use Make"));
}

#[tokio::test]
async fn a_denial_at_the_prompt_of_resume_says_why() {
    let (sandbox, provider) = Sandbox::scripted([shell("touch made"), "done".into()]).await;
    assert_eq!(sandbox.art(RUN).await.code, 3);
    let mut terminal = Terminal::start(&sandbox, &["resume", "t"], "");
    terminal.page().await;
    terminal.press("n use Make\r");
    assert_eq!(terminal.exit_code().await, 0);
    assert!(last_result(&provider).contains("Reason: use Make"));
}

#[tokio::test]
async fn the_suggested_command_cannot_approve_the_next_call() {
    let (sandbox, _provider) = Sandbox::scripted([shell("touch first"), shell("touch second\r"), "done".into()]).await;
    let suspended = sandbox.art(&["run", "--thread=-t", "--tools", "shell", "Go."]).await.stderr;
    let suggested = suspended.split('`').find_map(|part| part.strip_prefix("art ")).unwrap();
    let suggested: Vec<_> = suggested.split(' ').collect();

    let next = sandbox.art(&suggested).await;
    let late = sandbox.art(&suggested).await;

    assert!(next.code == 3 && next.stderr.contains(r"$ touch second\u{d}"), "{}", next.stderr);
    assert!(late.code == 1 && late.stderr.contains(&format!("not on {}", suggested[3])), "{}", late.stderr);
    let made: Vec<_> = std::fs::read_dir(sandbox.work()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(made, ["first"]);
}

#[tokio::test]
async fn always_covers_one_command_also_at_the_prompt_of_resume() {
    let replies = [shell("echo a >> log"), shell("echo a >> log"), shell("echo b >> log"), "done".into()];
    let (sandbox, _provider) = Sandbox::scripted(replies).await;
    assert_eq!(sandbox.art(RUN).await.code, 3);
    let mut terminal = Terminal::start(&sandbox, &["resume", "t"], "");
    terminal.page().await;
    terminal.press("a\r");
    assert!(terminal.page().await.contains("$ echo b"));
    terminal.press("n\r");
    assert_eq!(terminal.exit_code().await, 0);
    assert_eq!(std::fs::read_to_string(sandbox.work().join("log")).unwrap(), "a\na\n");
}

#[tokio::test]
async fn a_command_cannot_wait_on_our_terminal() {
    let (sandbox, provider) = Sandbox::scripted([shell("read answer < /dev/tty"), "done".into()]).await;
    let terminal = Terminal::start(&sandbox, &["run", "--yes", "--tools", "shell", "Go."], "");
    assert_eq!(terminal.exit_code().await, 0);
    assert!(last_result(&provider).contains("No such device"), "{}", last_result(&provider));
}
