//! A call's arguments as they stream. This traffic is synthetic.

use serde_json::{Value, json};

use crate::support::{CHAT, Call, RESPONSES, chat_stream, sse, tools};

/// Each delta as `NAME TEXT`.
async fn deltas(preset: &'static str, body: &str, is_asked: bool) -> Vec<String> {
    let call = Call::to(preset).options(|it| it.with_tools(tools()).with_argument_deltas(is_asked));
    let events = call.events(body).await;
    let words = |delta: &Value| ["tool_name", "text"].map(|field| delta[field].as_str().unwrap()).join(" ");
    events.iter().filter_map(|event| event.get("arguments_delta")).map(words).collect()
}

#[tokio::test]
async fn chat_calls_may_interleave_and_get_their_names_late() {
    let piece = |index: u8, function: Value| json!({"tool_calls": [{"index": index, "function": function}]});
    let pieces = [
        piece(0, json!({"name": "wea"})),
        piece(0, json!({"name": "ther", "arguments": "{\"city\":"})),
        piece(1, json!({"name": tools()[0].wire_name(), "arguments": "{"})),
        piece(0, json!({"arguments": "\"Os"})),
        piece(0, json!({"arguments": "lo\"}"})),
        piece(1, json!({"arguments": "}"})),
    ];
    let body = chat_stream(pieces, "tool_calls");
    let expected = ["weather {\"city\":", "clock.now {", "weather \"Os", "weather lo\"}", "clock.now }"];
    assert_eq!(deltas(CHAT, &body, true).await, expected);
    assert_eq!(deltas(CHAT, &body, false).await, [""; 0]);
}

#[tokio::test]
async fn what_only_a_finished_item_has_comes_as_a_last_delta() {
    let item = |arguments| json!({"type": "function_call", "call_id": "c", "name": "weather", "arguments": arguments});
    let body = sse([
        json!({"type": "response.output_item.added", "item": item("")}),
        json!({"type": "response.function_call_arguments.delta", "delta": "{\"city\":"}),
        json!({"type": "response.output_item.done", "item": item("{\"city\":\"Oslo\"}")}),
        json!({"type": "response.completed"}),
    ]);
    assert_eq!(deltas(RESPONSES, &body, true).await, ["weather {\"city\":", "weather \"Oslo\"}"]);
    assert_eq!(deltas(RESPONSES, &body, false).await, [""; 0]);
}
