use std::{cell::Cell, convert::Infallible};

use art_core::{EncodingKey, Message, Opaque, Part, Prompt, Role, ToolCall, ToolResult};
use serde_json::json;

#[test]
fn a_message_is_encoded_once_for_each_key() {
    let (message, encodings) = (Message::user("hi"), Cell::new(0));
    let encode = |key: u8| {
        let shared = message.clone();
        let made = shared.encoded(EncodingKey::new(key), || {
            encodings.set(encodings.get() + 1);
            Ok::<_, Infallible>(vec![key])
        });
        made.unwrap().to_vec()
    };
    assert_eq!([1, 2, 1, 2].map(encode), [[1], [2], [1], [2]]);
    assert_eq!(encodings.get(), 2);
    assert_eq!([3, 4, 5, 6, 5].map(encode), [[3], [4], [5], [6], [5]]);
}

#[test]
fn a_provider_gets_its_own_id_and_data_back_and_any_other_gets_a_safe_id() {
    let call = ToolCall::new("f", "").with_id("not safe!").with_provider_id("a", "functions.f:0");
    assert_eq!(call.reference().wire_id("a"), "functions.f:0");
    assert_eq!(call.reference().wire_id("b").len(), 9);
    assert!(call.reference().wire_id("b").bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let opaque = Opaque::new("a", json!(1));
    assert_eq!((opaque.data_for("a"), opaque.data_for("b")), (Some(&json!(1)), None));
}

#[test]
fn only_an_object_is_sent_back_as_arguments() {
    for (written, sent) in
        [(" ", "{}"), (r#"{"a": 1"#, "{}"), ("null", "{}"), ("[1]", "{}"), (r#"{"a": 1}"#, r#"{"a": 1}"#)]
    {
        assert_eq!(ToolCall::new("f", written).wire_arguments(), sent);
    }
}

#[test]
fn a_prompt_is_valid_only_if_calls_and_results_pair_up() {
    let call = ToolCall::new("f", "{}");
    let (user, result) = (Message::user("hi"), Message::tool(ToolResult::new(call.reference(), "ok")));
    let asks = Message::new(Role::Assistant, [Part::ToolCall(call)]);
    let fault = |messages: &[&Message]| {
        messages.iter().copied().cloned().collect::<Prompt>().validate().err().map(|it| it.to_string())
    };
    assert_eq!(fault(&[&user, &asks, &result, &user]), None);
    for (messages, words) in [
        (&[][..], "no messages"),
        (&[&Message::system(" ")], "message 1 is empty"),
        (&[&user, &asks], "has no result"),
        (&[&user, &asks, &user, &result], "message 3 comes before the result"),
        (&[&user, &asks, &result, &result], "not an open call"),
    ] {
        assert!(fault(messages).unwrap().contains(words), "{words}");
    }
}

#[test]
fn the_other_names_of_roles_are_read() {
    let roles: Vec<Role> = serde_json::from_value(json!(["tool_request", "tool_result"])).unwrap();
    assert_eq!(roles, [Role::Assistant, Role::Tool]);
}

#[test]
fn arguments_have_100_000_values_at_most() {
    let parse = |json: String| ToolCall::new("f", json).parse_arguments().map_err(|error| error.to_string());
    let list = |count: usize| format!(r#"["\\"{}]"#, ",0".repeat(count - 1));
    assert!(parse(list(100_000)).is_ok());
    assert_eq!(parse(list(100_001)), Err("more than 100000 values".into()));
    assert!(parse(format!(r#"{{"text": "\"{}"}}"#, "{[,".repeat(100_000))).is_ok());
}
