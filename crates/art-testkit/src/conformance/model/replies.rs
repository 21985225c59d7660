//! Replies that succeed.

use art_core::{
    CallOptions, FinishReason, Message, Opaque, Part, Prompt, Result, Role, Text, ToolCall, ToolResult, ToolSpec, Usage,
};
use futures_util::future::try_join_all;
use serde_json::json;

use super::rig::Rig;
use crate::ScriptedReply;

/// The second name is one that no wire takes as it is.
fn with_tools(options: &CallOptions) -> CallOptions {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let tools = ["weather", "maps/find.place"].map(|name| ToolSpec::new(name, "Looks up a city.", parameters.clone()));
    options.clone().with_tools(tools.into_iter().collect())
}

fn assert_last_request_holds(rig: &Rig, texts: &[&str]) {
    let request = rig.received().pop().expect("no request arrived").json;
    for text in texts {
        assert!(request.contains(text), "{text:?} is missing from the request {request}");
    }
}

pub(super) async fn text_usage_and_finish_arrive(rig: &Rig) -> Result<()> {
    let tokens = ["Grüße", " 🦀", "\n\n", "data: \"x\"\\", " end"];
    rig.script(ScriptedReply::tokens(tokens).with_usage(Usage::new(21, 5)));
    let reply = rig.ask([Message::system("Be brief."), Message::user("Greet me.")]).await?;

    assert_eq!((reply.message.role(), &*reply.text()), (Role::Assistant, &*tokens.concat()));
    assert_eq!(reply.metadata.finish, Some(FinishReason::Stop));
    assert_eq!((reply.metadata.usage.input_tokens, reply.metadata.usage.output_tokens), (Some(21), Some(5)));
    let models: Vec<_> = rig.received().into_iter().map(|request| request.model).collect();
    assert_eq!(models, [rig.options.provider().model_id()], "the models that were asked");
    assert_last_request_holds(rig, &["Be brief.", "Greet me."]);
    Ok(())
}

pub(super) async fn reasoning_stays_out_of_the_answer(rig: &Rig) -> Result<()> {
    rig.script(ScriptedReply::new().with_thinking("Two and").with_thinking(" two.").with_text("Four."));
    let reply = rig.ask("2 + 2?").await?;
    assert_eq!((&*reply.message.reasoning(), &*reply.text()), ("Two and two.", "Four."));
    assert_eq!(reply.metadata.usage.input_tokens, None, "a count that was not reported is unknown");

    rig.script("Six.");
    assert_eq!(rig.ask([Message::user("2 + 2?"), reply.message, Message::user("And 2?")]).await?.text(), "Six.");
    assert_last_request_holds(rig, &["Four."]);
    Ok(())
}

pub(super) async fn a_reply_cut_by_the_token_cap_says_so(rig: &Rig) -> Result<()> {
    rig.script(ScriptedReply::text("Once upon").with_finish(FinishReason::Length));
    let reply = rig.ask("A story.").await?;
    assert_eq!((&*reply.text(), reply.metadata.finish.as_ref()), ("Once upon", Some(&FinishReason::Length)));
    Ok(())
}

pub(super) async fn parallel_calls_round_trip(rig: &Rig) -> Result<()> {
    let wanted =
        [("weather", json!({"city": "Åre"})), ("weather", json!({})), ("maps/find.place", json!({"city": "B"}))];
    let opening = ScriptedReply::new().with_thinking("Three lookups.").with_text("Looking.");
    rig.script(wanted.iter().cloned().fold(opening, |reply, (name, arguments)| reply.with_tool_call(name, arguments)));
    let mut prompt = Prompt::from("Plan my trip.");
    let options = with_tools(&rig.options);
    let reply = rig.ask_with(&prompt, &options).await?;
    assert_last_request_holds(rig, &["weather", "Looks up a city."]);

    let calls: Vec<_> = reply.message.tool_calls().collect();
    let made: Vec<_> = calls.iter().map(|call| (call.name(), call.parse_arguments().unwrap_or_default())).collect();
    assert_eq!(made, wanted);
    assert_eq!(reply.metadata.finish, Some(FinishReason::ToolCalls));
    let ids: std::collections::HashSet<_> = calls.iter().map(|call| call.id()).collect();
    assert_eq!(ids.len(), calls.len(), "two calls have one id");

    prompt.push(reply.message.clone());
    prompt.push(Message::tool(ToolResult::new(calls[0].reference(), "first result")));
    prompt.push(Message::tool(ToolResult::error(calls[1].reference(), "second result")));
    prompt.push(Message::tool(ToolResult::new(calls[2].reference(), "[\"third result\"]")));
    rig.script("Take a coat.");
    assert_eq!(rig.ask_with(&prompt, &options).await?.text(), "Take a coat.");
    assert_last_request_holds(rig, &["first result", "second result", "third result"]);
    Ok(())
}

/// Deltas are optional. Those that come are checked as the reply is collected.
pub(super) async fn argument_deltas_add_up_to_their_calls(rig: &Rig) -> Result<()> {
    let wanted = [("maps/find.place", json!({"city": "Åre \"by\" 🦀"})), ("weather", json!({}))];
    let mut script = ScriptedReply::text("Looking.");
    for (name, arguments) in &wanted {
        script = script.with_tool_call(*name, arguments.clone());
    }
    rig.script(script);
    let reply = rig.ask_with(&"Plan my trip.".into(), &with_tools(&rig.options).with_argument_deltas(true)).await?;
    let made = reply.message.tool_calls().map(|call| (call.name(), call.parse_arguments().unwrap_or_default()));
    assert_eq!(made.collect::<Vec<_>>(), wanted);
    Ok(())
}

pub(super) async fn a_foreign_conversation_is_accepted(rig: &Rig) -> Result<()> {
    let signature = || Opaque::new("another-provider", json!({"signature": "foreign-signature"}));
    let odd_id = ToolCall::new("weather", "{}").with_provider_id("another-provider", "odd.id|".repeat(12));
    let calls = [odd_id.with_opaque(signature()), ToolCall::new("maps/find.place", "{\"city\": \"cut sho")];
    let opening =
        [Part::Reasoning(Text::new("Hm.").with_opaque(signature())), Part::Opaque(signature()), Part::text("")];
    let mut prompt = Prompt::from([Message::system("Be brief."), Message::system("Be kind."), "Hello.".into()]);
    prompt.extend([Message::assistant(""), Message::user("Plan my trip."), Message::assistant("One moment.")]);
    prompt.push(Message::new(Role::Assistant, opening.into_iter().chain(calls.clone().map(Part::ToolCall))));
    prompt.extend(calls.iter().map(|call| Message::tool(ToolResult::new(call.reference(), "a result"))));

    for follow_up in [None, Some(Message::user("Hurry up."))] {
        prompt.extend(follow_up);
        rig.script("Done.");
        assert_eq!(rig.ask_with(&prompt, &with_tools(&rig.options)).await?.text(), "Done.");
    }
    assert_last_request_holds(rig, &["Be brief.", "Be kind.", "Hello.", "Plan my trip.", "a result", "Hurry up."]);
    let leaked = rig.server().is_some() && rig.received().iter().any(|it| it.json.contains("foreign-signature"));
    assert!(!leaked, "another provider's opaque data was sent");
    Ok(())
}

pub(super) async fn calls_do_not_mix(rig: &Rig) -> Result<()> {
    let letters = ["a", "b", "c", "d"];
    for letter in &letters {
        rig.script(ScriptedReply::tokens([*letter; 20]));
    }
    let options = letters.map(|trace| rig.options.clone().with_trace_id(trace));
    let prompt = "Spell.".into();
    let replies = try_join_all(options.iter().map(|options| rig.ask_with(&prompt, options))).await?;
    let mut texts: Vec<_> = replies.iter().map(|reply| reply.text()).collect();
    texts.sort();
    assert_eq!(texts, letters.map(|letter| letter.repeat(20)));
    Ok(())
}
