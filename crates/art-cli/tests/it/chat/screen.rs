use super::*;

#[tokio::test]
async fn markdown_is_rendered_as_it_comes_and_stays_text() {
    let reply = ScriptedReply::tokens(["# Tea\n\nIt is **h", "ot** \u{1b}]0;x\u{7} &#27;[2J now"]).then_stall();
    let (sandbox, _provider) = Sandbox::scripted([reply]).await;
    let (mut chat, _) = open(&sandbox, &[]).await;
    chat.press("Tea?\r");
    let raw = chat.raw_until(" now").await;
    assert_has(&raw, "\u{1b}[1mTea\u{1b}[0m");
    assert_has(&raw, "It is \u{1b}[1mhot\u{1b}[0m \\u{1b}]0;x\\u{7} \\u{1b}[2J now");
    chat.press("\u{3}");
    assert_has(&chat.prompt().await, "now\r\n(stopped)");
}

#[tokio::test]
async fn a_delegates_command_shows_indented_while_it_runs_and_then_its_last_lines() {
    let task = ScriptedReply::tool_call("helper", json!({"task": "Count."}));
    let (sandbox, _provider) =
        Sandbox::scripted([task, held_command(), shell("seq 101 130"), "Counted.".into(), "Done.".into()]).await;
    let team = "agents.lead = { tools = [], delegates = ['helper'] }\nagents.helper = { tools = ['shell'] }";
    std::fs::write(sandbox.home().join("art.toml"), team).unwrap();
    let (mut chat, _) = open(&sandbox, &["--agent", "lead", "--yes"]).await;
    chat.press("Go.\r");
    assert_has(&chat.raw_until("    42").await, "  [helper] → shell");
    release(&sandbox);
    let screen = chat.prompt().await;
    assert_has(&screen, "  [helper]   … 26 more lines\r\n  [helper]   126\r\n");
    assert_has(&screen, "  [helper]   130\r\n");
}
