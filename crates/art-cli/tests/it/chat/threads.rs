use super::*;

#[tokio::test]
async fn a_reopened_thread_shows_its_last_turns_and_keeps_its_model_and_tools_but_not_its_yes() {
    let (sandbox, _usual) = Sandbox::scripted(["never"]).await;
    let (_, provider) = Sandbox::scripted(["One.", "Two.", "Three.", "**Four.**"]).await;
    let flags = ["-m", "openai-compatible:large", "--base-url", provider.base_url(), "--tools", "shell", "--yes"];
    for question in ["First?", "Second?", "Third?", "Fourth?"] {
        sandbox.art(&[&["run", "--thread", "t", question], &flags[..]].concat()).await;
    }
    provider.push(shell("true"));
    provider.push("Six.");
    let tools = || {
        last_request(&provider)["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["function"]["name"].clone())
            .collect::<Vec<_>>()
    };

    let (mut chat, greeting) = open(&sandbox, &[]).await;
    assert_has(&greeting, "> Second?\r\nTwo.\r\n> Third?\r\nThree.\r\n> Fourth?\r\nFour.\r\n");
    assert!(!greeting.contains("First?"), "{greeting}");
    assert_has(&chat.say("Fifth?").await, "$ true");
    assert_eq!(last_request(&provider)["model"], "large");
    assert_eq!(tools(), ["shell"]);
    chat.say("n").await;

    provider.push("Seven.");
    open(&sandbox, &["--tools", "calculator"]).await.0.say("Sixth?").await;
    assert_eq!(tools(), ["calculator"]);
}

#[tokio::test]
async fn a_second_chat_is_refused_while_the_first_answers_and_goes_on_after_its_death() {
    let (sandbox, provider) = Sandbox::scripted([ScriptedReply::text("Well").then_stall(), "Blue.".into()]).await;
    let (mut first, _) = open(&sandbox, &[]).await;
    first.press("Paint.\r");
    first.raw_until("Well").await;
    first.press("in blue\r");
    first.raw_until("\u{1b}[1m> in blue").await;

    let (mut second, greeting) = open(&sandbox, &[]).await;
    assert_has(&greeting, "Another process is answering");
    assert_has(&second.say("Me too.").await, "error: ");
    assert_has(&second.say("/undo").await, "another process is answering");
    first.kill().await;

    let (_, greeting) = open(&sandbox, &[]).await;
    assert_has(&greeting, "The last turn was interrupted. `art resume t`");
    assert_has(&greeting, "kept for later: in blue");
    assert_has(&second.say("Go on.").await, "Blue.");
    assert_eq!(questions(&provider), ["Paint.", "Go on.", "in blue"]);
}

#[tokio::test]
async fn a_turn_that_waits_is_not_counted_and_undo_closes_it() {
    let (sandbox, provider) = Sandbox::scripted([shell("touch made"), "Hello.".into()]).await;
    assert_eq!(sandbox.art(&["run", "--thread", "t", "--tools", "shell", "Go."]).await.code, 3);
    let (mut chat, greeting) = open(&sandbox, &[]).await;
    assert_has(&greeting, "art resume t --approve");
    assert_has(&chat.say("/cost").await, "not counted yet");

    chat.say("/undo").await;

    assert_eq!(sandbox.art(&["threads", "show", "t", "--json"]).await.json(0)["status"], "cancelled");
    chat.say("Hello?").await;
    assert_eq!(questions(&provider), ["Hello?"]);
}
