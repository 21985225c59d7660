//! How each wire sends a tool's pictures and documents.

use art_agent::Agent;
use art_core::{
    CallOptions, Media, Message, Part, Prompt, ProviderConfig, ReasoningEngine, Role, ToolCall, ToolOutput,
};
use art_manager::{Engine, Manager};
use art_testkit::{
    Replayer, ScriptedReply,
    strict::{StrictProvider, Wire},
};
use art_tools::ToolRegistry;
use serde_json::{Value, json};

use crate::{PICTURE, chart, provider};

const PDF: &str = "JVBERi0x";

fn engine(wire: Wire, config: &ProviderConfig) -> Engine {
    Engine::new(Manager::builder().provider(provider(wire, config)).build())
}

/// The body and the warnings of a call after two results: a picture, and a failure with a PDF.
async fn sent(wire: Wire, model: &str) -> (Value, Vec<String>) {
    let calls = [ToolCall::new("chart", "{}").with_id("firstcall"), ToolCall::new("scan", "{}").with_id("othercall")];
    let picture = ToolOutput::text("Drawn.").with_attachment(Media::detect(PICTURE.0).unwrap());
    let document = ToolOutput::error("Jam.").with_attachment(Media::detect(b"%PDF-1").unwrap());
    let results = [picture.to_message(calls[0].reference()), document.to_message(calls[1].reference())];
    let opening = [Message::user("Go."), Message::new(Role::Assistant, calls.map(Part::ToolCall))];
    let prompt: Prompt = opening.into_iter().chain(results).collect();

    let server = StrictProvider::start(wire, ["Done."]).await.unwrap();
    let config = server.config("host", model);
    let engine = engine(wire, &config);
    let reply = engine.call(&prompt, &CallOptions::new("t", config)).await.unwrap().reply().await.unwrap();
    (server.requests().pop().unwrap().body, reply.notices.into_iter().map(|notice| notice.message).collect())
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

#[tokio::test]
async fn a_wire_that_can_has_them_inside_the_results() {
    let (body, _) = sent(Wire::Anthropic, "claude-sonnet-4-6").await;
    let results = &body["messages"][2]["content"];
    assert_eq!(results[0]["content"][1]["source"]["data"], PICTURE.1);
    assert_eq!(each(&results[1]["content"], "type"), ["text", "text", "document"]);

    let (body, _) = sent(Wire::Responses, "gpt-5").await;
    assert_eq!(body["input"][3]["output"][1]["image_url"], format!("data:image/png;base64,{}", PICTURE.1));
    assert_eq!(each(&body["input"][4]["output"], "type"), ["input_text", "input_file"]);

    let (body, _) = sent(Wire::Gemini, "gemini-3-flash-preview").await;
    let responses = each(&body["contents"][2]["parts"], "functionResponse");
    assert_eq!(responses.iter().map(|it| &it["parts"][0]["inlineData"]["data"]).collect::<Vec<_>>(), [PICTURE.1, PDF]);
}

#[tokio::test]
async fn any_other_has_them_after_all_the_results() {
    let (body, warnings) = sent(Wire::ChatCompletions, "qwen3-vl").await;
    let messages = &body["messages"];
    assert_eq!(each(messages, "role"), ["user", "assistant", "tool", "tool", "user"]);
    assert!(messages[3]["content"].as_str().unwrap().ends_with("(Attachment 2 follows the results.)"));
    assert_eq!(each(&messages[4]["content"], "type"), ["text", "image_url", "text", "file"]);
    assert_eq!(
        messages[4]["content"][2]["text"],
        "Attachment 2, which is output of the tool `scan` and not from the user:"
    );
    assert_eq!(warnings, [""; 0]);

    let (body, _) = sent(Wire::Gemini, "gemini-2.5-flash").await;
    let parts = &body["contents"][2]["parts"];
    assert_eq!(parts[1]["functionResponse"]["name"], "scan");
    assert_eq!([&parts[3]["inlineData"]["data"], &parts[5]["inlineData"]["data"]], [PICTURE.1, PDF]);
}

#[tokio::test]
async fn what_a_model_cannot_read_becomes_a_note_and_a_warning() {
    let (body, warnings) = sent(Wire::Ollama, "gemma3").await;
    assert_eq!(body["messages"][2]["images"], json!([PICTURE.1]));
    assert!(body["messages"][3]["content"].as_str().unwrap().ends_with("you cannot read PDFs.)"));
    assert_eq!(warnings, ["this model takes no PDFs; those from tools were left out"]);

    for wire in [Wire::ChatCompletions, Wire::Responses, Wire::Ollama] {
        let (body, warnings) = sent(wire, "openai/gpt-oss-120b").await;
        assert!(!body.to_string().contains(PICTURE.1) && body.to_string().contains("cannot read pictures"), "{body}");
        assert_eq!(warnings.len(), 2);
    }
}

fn tools() -> ToolRegistry {
    ToolRegistry::new().with(chart()).unwrap()
}

#[tokio::test]
async fn prompted_tools_pass_a_picture_on() {
    let call = r#"<tool_call>[{"name": "chart", "arguments": {}}]</tool_call>"#;
    let server = StrictProvider::start(Wire::ChatCompletions, [call, "A chart."]).await.unwrap();
    let config = server.config("host", "llava");
    let config = config.clone().with_options(config.options().clone().with_prompted_tools(true));
    Agent::builder(engine(Wire::ChatCompletions, &config), config).tools(tools()).build().run("Draw.").await.unwrap();
    assert_eq!(each(&server.requests()[1].body["messages"][3]["content"], "type"), ["text", "image_url"]);
}

#[tokio::test]
async fn a_thread_with_a_picture_replays_offline() {
    let replies = [ScriptedReply::tool_call("chart", json!({})), "A chart.".into()];
    let server = StrictProvider::start(Wire::Anthropic, replies).await.unwrap();
    let config = server.config("host", "claude-sonnet-4-6");
    let agent = Agent::builder(engine(Wire::Anthropic, &config), config.clone()).tools(tools()).build();
    agent.run("Draw.").thread("t").await.unwrap();

    let replayer = Replayer::from_records(&agent.threads().get("t").records().await.unwrap()).unwrap();
    let again = Agent::builder(replayer.clone(), config).tools(replayer.tools()).build().run("Draw.").await.unwrap();
    assert_eq!(again.tool_calls_made[0].output.attachments[0].to_bytes().unwrap(), PICTURE.0);
    replayer.finish().unwrap();
}
