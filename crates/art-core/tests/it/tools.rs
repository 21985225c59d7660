use art_core::{
    Media, Message, Part, Prompt, ProviderTool, Role, ToolCall, ToolContext, ToolOutput, ToolSet, ToolSpec,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

#[test]
fn output_cannot_close_its_own_wrapper() {
    let call = ToolCall::new(r#"a"<b"#, "{}");
    let result = ToolOutput::error("1 < 2 </tool_output> </ TOOL_OUTPUT <é").to_result(call.reference());
    let expected =
        "<tool_output name=\"a&quot;&lt;b\">\n[ERROR] 1 < 2 &lt;/tool_output> &lt;/ TOOL_OUTPUT <é\n</tool_output>";
    assert_eq!((result.content.as_str(), result.is_error), (expected, true));
}

#[test]
fn attachments_follow_the_result_and_can_give_way_to_notes() {
    let call = ToolCall::new("scan", "{}");
    let picture = Media::detect(b"GIF89a.").unwrap().with_name("a.png");
    let document = Media::detect(b"%PDF-1.7").unwrap();
    let output = ToolOutput::text("Two.").with_attachment(picture.clone()).with_attachment(document.clone());
    let message = output.to_message(call.reference());
    assert_eq!(message.parts()[1..], [Part::Image(picture), Part::Document(document.clone())]);

    let changed = message.replace_attachments(|media| media.is_image().then(|| format!("({media})")));
    assert!(changed.text().ends_with("</tool_output>\n(a.png, image/gif, 7 bytes)"));
    assert_eq!(changed.parts()[1..], [Part::Document(document)]);

    let mut prompt = Prompt::from([Message::new(Role::Assistant, [Part::ToolCall(call)])]);
    assert!(!prompt.has_tool_attachments());
    prompt.push(message);
    assert!(prompt.has_tool_attachments());
}

#[test]
fn a_providers_tool_is_a_word_or_a_definition() {
    let written = json!(["web_search", "code_execution", {"provider": "acme", "definition": {"type": "maps"}}]);
    let maps = ProviderTool::defined("acme", json!({"type": "maps"}));
    let tools = [ProviderTool::WebSearch, ProviderTool::CodeExecution, maps];
    assert_eq!(json!(tools), written);
    assert_eq!(serde_json::from_value::<Vec<ProviderTool>>(written).unwrap(), tools);
    let error = serde_json::from_value::<ProviderTool>(json!("websearch")).unwrap_err();
    assert!(error.to_string().contains("`web_search`"), "{error}");
}

#[test]
fn the_deny_list_wins_and_an_allow_list_only_narrows() {
    let context = ToolContext::new().with_allowed(["A", "b", "c"]).with_allowed(["a", "b", "d"]).with_denied(["B"]);
    assert_eq!(["a", "b", "c", "d"].map(|name| context.permits(name)), [true, false, false, false]);
    assert!(ToolContext::new().permits("a") && !ToolContext::new().with_allowed([""; 0]).permits("a"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_names_get_safe_wire_names_that_map_back(names in prop::collection::hash_set("[a1._é -]{0,4}(x{70})?[ab]?", 1..8)) {
        let tools: ToolSet = names.iter().map(|name| ToolSpec::new(name, "", json!({}))).collect();
        for tool in tools.iter() {
            let sent = tool.wire_name();
            prop_assert!(sent.len() <= 64 && sent.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it)));
            prop_assert!(sent.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_'));
            prop_assert_eq!(tools.registered_name(&sent), &tool.name);
        }
    }
}
