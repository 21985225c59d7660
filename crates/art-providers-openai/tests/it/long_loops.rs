//! A long tool loop, whose old steps are encoded in groups.

use art_core::{Message, Part, Prompt, Role, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::support::{CHAT, Call};

/// A step with two calls, and what the wire should have for it.
fn step(number: usize) -> ([Message; 3], [Value; 3]) {
    let ids = ["a", "b"].map(|letter| format!("{letter}{number:08}"));
    let calls = ids.each_ref().map(|id| ToolCall::new("weather", "{}").with_id(id.as_str()));
    let [first, second] = calls.each_ref().map(|call| Message::tool(ToolResult::new(call.reference(), "rain")));
    let wire_call = |id| json!({ "id": id, "type": "function", "function": { "name": "weather", "arguments": "{}" } });
    let wire_result = |id| json!({ "role": "tool", "tool_call_id": id, "content": "rain" });
    let asking =
        json!({ "role": "assistant", "content": null, "tool_calls": [wire_call(&ids[0]), wire_call(&ids[1])] });
    (
        [Message::new(Role::Assistant, calls.map(Part::ToolCall)), first, second],
        [asking, wire_result(&ids[0]), wire_result(&ids[1])],
    )
}

#[tokio::test]
async fn groups_of_steps_are_sent_whole_and_in_order() {
    let mut prompt = Prompt::from("Go");
    let mut expected =
        vec![json!({ "role": "system", "content": "Be brief." }), json!({ "role": "user", "content": "Go" })];
    for number in 0..60 {
        if number == 17 {
            prompt.push(Message::system("Be brief."));
        }
        if number == 40 {
            prompt.extend([Message::user("Go on"), Message::assistant("")]);
            expected.push(json!({ "role": "user", "content": "Go on" }));
        }
        let (messages, wire) = step(number);
        prompt.extend(messages);
        expected.extend(wire);
    }
    let groups: Vec<_> = prompt.passages().map(|passage| passage.messages().len()).filter(|count| *count > 1).collect();
    assert_eq!(groups, [33, 33, 33]);
    assert_eq!(Call::to(CHAT).prompt(prompt.to_vec()).body().await["messages"], json!(expected));
}
