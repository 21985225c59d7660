//! Tool calling through text.

use art_core::{
    AdapterOptions, CallOptions, ErrorKind, EventKind, EventStream, FinishReason, Message, Metadata, ModelParams, Part,
    Prompt, ProviderAdapter, ProviderConfig, ProviderManager, Reply, Role, Schema, ToolCall, ToolChoice, ToolResult,
    ToolSpec, Usage,
};
use art_manager::{Manager, PromptedTools, Provider};
use futures_util::FutureExt;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use crate::support::{MockAdapter, options};

const ADD: &str = r#"{"name": "add", "arguments": {"a": 1}}"#;
const ADDED: &str = r#"add{"a": 1}"#;

fn with_tools() -> CallOptions {
    let tool = |name| ToolSpec::new(name, "Does sums.", json!({"type": "object"}));
    options("p:m").with_tools([tool("add"), tool("sub")].into_iter().collect())
}

fn choosing(choice: ToolChoice) -> CallOptions {
    with_tools().with_params(ModelParams::new().with_tool_choice(choice))
}

/// The reply to a call whose model writes `replies`, each in the given tokens, and the prompts that the model got.
fn exchange(prompt: &Prompt, options: &CallOptions, replies: &[&[&str]]) -> (Reply, Vec<Prompt>) {
    let (mut adapter, (sent, prompts)) = (MockAdapter::new(), std::sync::mpsc::channel());
    for tokens in replies {
        let metadata = Metadata::new().with_usage(Usage::new(10, 1)).with_finish(FinishReason::Stop);
        let events: Vec<_> = tokens.iter().copied().map(EventKind::text).chain([metadata.into()]).collect();
        let sent = sent.clone();
        adapter.expect_call().once().return_once(move |prompt, options| {
            assert!(options.tools().is_empty() && options.params().tool_choice.is_none());
            prompt.validate()?;
            sent.send(prompt.clone()).unwrap();
            Ok(EventStream::from_events(options, events))
        });
    }
    let reply = async { PromptedTools::new(adapter).call(prompt, options).await?.reply().await };
    (reply.now_or_never().unwrap().unwrap(), prompts.try_iter().collect())
}

/// The visible text, and each call as its name and arguments.
fn read(tokens: &[&str]) -> (String, Vec<String>) {
    let mut adapter = MockAdapter::new();
    let events: Vec<_> = tokens.iter().copied().map(EventKind::text).collect();
    adapter.expect_call().returning(move |_, options| Ok(EventStream::from_events(options, events.clone())));
    let reply = async { PromptedTools::new(adapter).call(&"hi".into(), &with_tools()).await?.reply().await };
    let message = reply.now_or_never().unwrap().unwrap().message;
    (message.text().into(), message.tool_calls().map(|call| format!("{}{}", call.name(), call.arguments())).collect())
}

#[test]
fn many_spellings_of_a_call_are_read() {
    for written in [
        format!("<tool_call>[{ADD}]</tool_call>"),
        format!("\n<tool_call>\n{ADD}\n</tool_call>\n"),
        format!("<tool_call>[{ADD}]"),
        format!("<tool_call>[{ADD},</tool_c"),
        format!("<tool_call>```json\n[{ADD}]\n```</tool_call>"),
        format!("```xml\n<tool_call>[{ADD}]</tool_call>\n```"),
        format!("```json\n[{ADD}]\n```"),
        format!("<tool_call>[{ADD}]</tool_call></tool_call>"),
        format!(r#"<tool_call>[{{"type": "function", "function": {ADD}}}]</tool_call>"#),
        ADD.into(),
        r#"<tool_call>{"name": "add", "parameters": {"a": 1}}</tool_call>"#.into(),
        r#"<tool_call>{"name": "add", "arguments": "{\"a\": 1}"}</tool_call>"#.into(),
    ] {
        assert_eq!(read(&[&written]), (String::new(), vec![ADDED.into()]), "{written}");
    }
}

#[test]
fn text_around_several_calls_stays() {
    for calls in [format!("[{ADD}, {ADD}]"), format!("[{ADD}{ADD}]"), format!("{ADD}\n<tool_call>{ADD}")] {
        let written = format!("Let me see.\n<tool_call>{calls}</tool_call>\nOne moment.");
        assert_eq!(read(&[&written]), ("Let me see.\nOne moment.".into(), vec![ADDED.into(); 2]));
    }
    let after_code = format!("```\nx\n```\n<tool_call>{ADD}</tool_call>");
    assert_eq!(read(&[&after_code]), ("```\nx\n```".into(), vec![ADDED.into()]));
    assert_eq!(read(&["Cut short <tool_ca"]), ("Cut short".into(), vec![]));
}

#[test]
fn a_tag_inside_an_argument_is_only_text() {
    let (text, calls) = read(&[r#"<tool_call>{"name": "add", "arguments": {"a": "\"</tool_call>\\"}}</tool_call>"#]);
    assert_eq!((text.as_str(), calls), ("", vec![r#"add{"a": "\"</tool_call>\\"}"#.to_owned()]));
}

#[test]
fn what_is_no_call_is_shown_exactly() {
    let thought = format!("<think>Perhaps <tool_call>{ADD}</tool_call>?</think>No.");
    let explained = format!("{ADD} is what a call looks like.");
    let others = ["1 < 2, and <tools> é\n\n", "```rust\nlet x = [];\n```\n", "[]", r#"{"name": "Ada"}"#, "  ", "a <"];
    for text in others.into_iter().chain([thought.as_str(), explained.as_str()]) {
        assert_eq!(read(&[text]), (text.into(), vec![]));
    }
}

#[test]
fn an_endless_call_is_refused() {
    let mut adapter = MockAdapter::new();
    let events = ["<tool_call>".into(), "🦀".repeat((4 << 20) + 1)].map(EventKind::text);
    adapter.expect_call().return_once(|_, options| Ok(EventStream::from_events(options, events)));
    let reply = async { PromptedTools::new(adapter).call(&"hi".into(), &with_tools()).await?.reply().await };
    assert_eq!(reply.now_or_never().unwrap().unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn tools_calls_and_results_become_text() {
    let (add, sub) = (ToolCall::new("add", r#"{"a": 1}"#), ToolCall::new("sub", "{oops"));
    let prompt = Prompt::from([
        Message::system("Be brief."),
        Message::user("Sum?"),
        Message::new(Role::Assistant, [Part::text("On it."), Part::ToolCall(add.clone()), Part::ToolCall(sub.clone())]),
        Message::tool(ToolResult::new(add.reference(), "2")),
        Message::tool(ToolResult::error(sub.reference(), "bad JSON")),
    ]);
    let schema = Schema::with_check(json!({"type": "integer"}), |_| Ok(()));
    let (_, sent) = exchange(&prompt, &with_tools().with_output_schema(schema), &[&["2"]]);
    let [system, question, calls, results] = &sent[0][..] else { panic!("{sent:?}") };
    let system = system.text();
    assert!(system.starts_with("Be brief.\n\n") && system.ends_with(r#"{"type":"integer"}"#), "{system}");
    assert!(system.contains(r#"{"name": "sub", "description": "Does sums.", "parameters": {"type":"object"}}"#));
    assert_eq!(*question, prompt[1]);
    assert_eq!(
        calls.text(),
        format!("On it.\n<tool_call>[{ADD}, {{\"name\": \"sub\", \"arguments\": {{}}}}]</tool_call>")
    );
    assert_eq!(results.role(), Role::User);
    assert!(results.text().starts_with("The tool add returned: 2\nThe tool sub failed: bad JSON\n"), "{results:?}");
}

#[test]
fn unreadable_markup_goes_back_to_the_model_with_the_problem() {
    for (markup, problem) in [
        (format!(r#"<tool_call>[{ADD}, {{"name": add}}]</tool_call>"#), "expected value"),
        ("<tool_call>add(1)</tool_call>".into(), "not a JSON list"),
        (r#"<tool_call>{"a": 1}</tool_call>"#.into(), "no \"name\""),
    ] {
        let (reply, _) = exchange(&"hi".into(), &with_tools(), &[&[&markup]]);
        let [Part::ToolCall(call)] = reply.message.parts() else { panic!("{reply:?}") };
        let result = Message::tool(ToolResult::error(call.reference(), "no such tool"));
        let (_, sent) = exchange(&["hi".into(), reply.message.clone(), result].into(), &with_tools(), &[&["Sorry."]]);
        assert_eq!(sent[0][2].text(), markup);
        assert!(sent[0][3].text().contains(problem) && !sent[0][3].text().contains("no such tool"), "{sent:?}");
    }
}

#[test]
fn an_empty_list_is_followed_by_one_request_without_tools() {
    let (reply, sent) = exchange(&"hi".into(), &with_tools(), &[&["<tool_call>[]</tool_call>"], &["Hello."]]);
    assert_eq!((reply.text().as_ref(), &reply.metadata.usage), ("Hello.", &Usage::new(20, 2)));
    assert_eq!(sent[1], "hi".into());
    let (reply, _) = exchange(&"hi".into(), &with_tools(), &[&["<tool_call>[]</tool_call>Hello."]]);
    assert_eq!(reply.text(), "Hello.");
}

#[test]
fn a_model_may_poll_with_the_same_read() {
    let turn = || {
        let call = ToolCall::new("add", r#"{"a":1}"#);
        let result = Message::tool(ToolResult::new(call.reference(), "2"));
        [Message::new(Role::Assistant, [Part::ToolCall(call)]), result]
    };
    let prompt: Prompt = [Message::user("hi")].into_iter().chain(turn()).chain(turn()).collect();
    let reading = options("p:m").with_tools(with_tools().tools().iter().cloned().map(ToolSpec::read_only).collect());
    let (reply, _) = exchange(&prompt, &reading, &[&[&format!("<tool_call>{ADD}</tool_call>")]]);
    assert_eq!(reply.message.tool_calls().count(), 1);
}

#[test]
fn a_schema_is_shown_with_its_type_first() {
    let tool = ToolSpec::new("add", "Does sums.", json!({"properties": {"a": {}}, "type": "object"}));
    let (_, sent) = exchange(&"hi".into(), &options("p:m").with_tools([tool].into_iter().collect()), &[&["Hello."]]);
    assert!(sent[0][0].text().contains(r#""parameters": {"type":"object","properties":{"a":{}}}"#));
}

#[test]
fn the_tool_choice_is_honoured_or_warned_about() {
    let call = format!("<tool_call>{ADD}</tool_call>");
    for (choice, written, offers_add, calls, warnings) in [
        (ToolChoice::Auto, call.as_str(), true, 1, 0),
        (ToolChoice::None, &call, false, 0, 1),
        (ToolChoice::Required, &call, true, 1, 0),
        (ToolChoice::Required, "No.", true, 0, 1),
        (ToolChoice::Tool("add".into()), &call, true, 1, 0),
        (ToolChoice::Tool("sub".into()), &call, false, 0, 2),
    ] {
        let (reply, sent) = exchange(&"hi".into(), &choosing(choice.clone()), &[&[written]]);
        let found = (sent[0][0].text().contains("\"add\""), reply.message.tool_calls().count(), reply.notices.len());
        assert_eq!(found, (offers_add, calls, warnings), "{choice:?}");
    }
    let (adapter, missing) = (PromptedTools::new(MockAdapter::new()), choosing(ToolChoice::Tool("mul".into())));
    let error = adapter.call(&"hi".into(), &missing).now_or_never().unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRequest);
}

#[tokio::test]
async fn the_manager_wraps_by_the_setting_or_else_by_the_adapter() {
    for (setting, is_native, is_wrapped) in
        [(None, true, false), (None, false, true), (Some(true), true, true), (Some(false), false, false)]
    {
        let factory = move |_: &ProviderConfig| {
            let mut adapter = MockAdapter::new();
            adapter.expect_has_native_tools().return_const(is_native);
            adapter.expect_call().returning(|_, options| {
                Ok(EventStream::from_events(options, [EventKind::text(options.tools().is_empty().to_string())]))
            });
            Ok(adapter)
        };
        let mut base = AdapterOptions::new();
        base.prompted_tools = setting;
        let (manager, options) =
            (Manager::builder().provider(Provider::new("p", factory).with_options(base)), with_tools());
        let lease = manager.build().get_adapter(options.provider()).await.unwrap();
        let reply = lease.call(&"hi".into(), &options).await.unwrap().reply().await.unwrap();
        assert_eq!(reply.text(), is_wrapped.to_string());
    }
}

#[tokio::test]
async fn shutdown_reaches_the_wrapped_adapter() {
    let mut adapter = MockAdapter::new();
    adapter.expect_shutdown().once().returning(|| Ok(()));
    PromptedTools::new(adapter).shutdown().await.unwrap();
}

const FRAGMENTS: &[&str] =
    &["<tool_call>", "</tool_call>", ADD, "[", "]", ",", "```", "json", "\n", " ", "\"", "\\", "<", "é🦀", "word", "{"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_chunking_gives_the_same_reply_and_shows_no_tag(
        fragments in prop::collection::vec(select(FRAGMENTS), 0..16),
        sizes in prop::collection::vec(1..9_usize, 1..8),
    ) {
        let whole = fragments.concat();
        let (mut rest, mut tokens) = (whole.as_str(), Vec::new());
        for size in sizes.iter().cycle() {
            let (token, later) = rest.split_at(rest.ceil_char_boundary(*size));
            tokens.push(token);
            rest = later;
            if rest.is_empty() {
                break;
            }
        }
        let (text, calls) = read(&tokens);
        prop_assert!(!text.contains("tool_call>"), "{text}");
        prop_assert_eq!((text, calls), read(&[&whole]));
    }
}

#[test]
fn an_unfinished_reply_keeps_its_ending_and_is_not_asked_for_again() {
    for written in ["<tool_call>[".into(), format!("<tool_call>[{ADD},")] {
        let mut adapter = MockAdapter::new();
        let events = [EventKind::text(written), Metadata::new().with_finish(FinishReason::Length).into()];
        adapter.expect_call().once().return_once(move |_, options| Ok(EventStream::from_events(options, events)));
        let reply = async { PromptedTools::new(adapter).call(&"hi".into(), &with_tools()).await?.reply().await };
        assert_eq!(reply.now_or_never().unwrap().unwrap().metadata.finish, Some(FinishReason::Length));
    }
}
