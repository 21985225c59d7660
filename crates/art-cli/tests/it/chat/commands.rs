use art_core::Usage;

use super::*;

#[tokio::test]
async fn help_and_wrong_commands_reach_no_model() {
    let (sandbox, provider) = Sandbox::scripted(["never"]).await;
    let (mut chat, _) = open(&sandbox, &[]).await;
    let help = chat.say("/help").await;
    ["/model", "/compact", "/undo", "/cost", "/new", "steers"].iter().for_each(|word| assert_has(&help, word));
    assert_has(&chat.say("/udno").await, "there is no command /udno");
    assert_has(&chat.say("/undo").await, "no turn to take back");
    assert_has(&chat.say("/compact").await, "nothing to summarise");
    chat.press("/exit\r");
    assert_eq!(chat.exit_code().await, 0);
    assert!(provider.requests().is_empty());
}

#[tokio::test]
async fn another_model_gets_the_conversation_and_only_its_own_address() {
    let (sandbox, usual) = Sandbox::scripted(["Two."]).await;
    let (_, flagged) = Sandbox::scripted(["One.", "Three."]).await;
    let other = format!("[providers.other]\nkind = 'openai-compatible'\nbase_url = '{}'", usual.base_url());
    std::fs::write(sandbox.home().join("art.toml"), other).unwrap();
    let (mut chat, _) = open(&sandbox, &["--base-url", flagged.base_url()]).await;
    chat.say("First?").await;

    assert_has(&chat.say("/model nowhere:x").await, "nowhere");
    assert_has(&chat.say("/model").await, "The model is openai-compatible:m.");
    chat.say("/model other:large").await;
    assert_has(&chat.say("Second?").await, "Two.");
    assert_eq!(last_request(&usual)["model"], "large");
    assert_eq!(questions(&usual), ["First?", "Second?"]);

    chat.say("/model openai-compatible:small").await;
    assert_has(&chat.say("Third?").await, "Three.");
    assert_eq!(last_request(&flagged)["model"], "small");
}

#[tokio::test]
async fn compact_leaves_a_summary_and_new_leaves_nothing() {
    let (sandbox, provider) = Sandbox::scripted(["Noted.", "Ann likes tea.", "Tea.", "Who?"]).await;
    let (mut chat, _) = open(&sandbox, &[]).await;
    chat.say("I am Ann, and like tea.").await;
    assert_has(&chat.say("/compact").await, "Ann likes tea.");
    chat.say("What do I like?").await;
    assert_eq!(questions(&provider), ["Summary of what came before:\nAnn likes tea.", "What do I like?"]);
    assert_eq!(sandbox.art(&["replay", "t"]).await.stdout, "Tea.\n");

    assert_has(&chat.say("/new").await, "Thread ");
    chat.say("And now?").await;
    assert_eq!(questions(&provider), ["And now?"]);
}

#[tokio::test]
async fn undo_lasts_keeps_the_original_and_refunds_nothing() {
    let reply = |text| ScriptedReply::text(text).with_usage(Usage::new(900, 100));
    let (sandbox, provider) = Sandbox::scripted(["One.", "Two.", "Three.", "Four."].map(reply)).await;
    let price = "[providers.openai-compatible.models.m]\nprice = { input = 5, output = 15 }";
    std::fs::write(sandbox.home().join("art.toml"), price).unwrap();
    let (mut chat, _) = open(&sandbox, &[]).await;
    for question in ["First?", "Second?", "Third?"] {
        chat.say(question).await;
    }
    assert_has(&chat.say("/undo").await, "Took back \"Third?\"");
    assert_has(&chat.say("/undo").await, "Took back \"Second?\"");
    assert_has(&chat.say("/cost").await, "Tokens: 2700 in, 300 out. Cost: $0.0180.");

    sandbox.art(&["run", "--thread", "t", "Fourth?"]).await;
    assert_eq!(questions(&provider), ["First?", "Fourth?"]);
    assert_has(&sandbox.art(&["threads", "show", "t"]).await.stdout, "Three.");
}

#[tokio::test]
async fn the_turn_limit_offers_as_many_turns_again() {
    let sum = |number: u32| ScriptedReply::tool_call("calculator", json!({"expression": format!("{number} + 1")}));
    let (sandbox, provider) = Sandbox::scripted((0..4).map(sum).chain(["Fine.".into()])).await;
    let (mut chat, _) = open(&sandbox, &["--max-iterations", "2"]).await;
    assert_has(&chat.say("Count.").await, "after 2 model turns");
    assert_has(&chat.say("y").await, "after 4 model turns");
    chat.say("n").await;
    assert_eq!(provider.requests().len(), 4);
    assert_has(&chat.say("Enough?").await, "Fine.");
    assert_eq!(questions(&provider), ["Count.", "Enough?"]);
}
