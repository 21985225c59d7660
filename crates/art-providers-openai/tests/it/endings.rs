//! Only a known, complete ending is a stop.

use art_core::{ErrorKind, FinishReason, Reply, ToolSpec};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use crate::support::{CHAT, Call, RESPONSES, sse};

fn ending(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

async fn finish(preset: &'static str, body: &str) -> FinishReason {
    Call::to(preset).reply(body).await.unwrap().metadata.finish.unwrap()
}

#[tokio::test]
async fn an_ending_is_read_alike_with_and_without_calls_streamed_and_whole() {
    let calls = json!({ "tool_calls": [{ "index": 0, "id": "c", "function": { "name": "a", "arguments": "{}" } }] });
    let complete = ["eos", "eos_token", "end_turn", "stop_sequence", "STOP"].map(|word| (word, FinishReason::Stop));
    let unfinished = [
        ("MAX_TOKENS", FinishReason::Length),
        ("sensitive", FinishReason::ContentFilter),
        ("abort", FinishReason::Other("abort".into())),
    ];
    for (word, alone) in complete.into_iter().chain(unfinished) {
        let with_calls = if alone == FinishReason::Stop { FinishReason::ToolCalls } else { alone.clone() };
        for (message, expected) in [(json!({ "content": "Hi" }), alone), (calls.clone(), with_calls)] {
            let whole = json!({ "choices": [{ "message": message, "finish_reason": word }] }).to_string();
            let streamed = sse([json!({ "choices": [{ "delta": message }] }), ending(word)]);
            assert_eq!([finish(CHAT, &whole).await, finish(CHAT, &streamed).await], [expected.clone(), expected]);
        }
    }
}

#[tokio::test]
async fn a_later_stop_does_not_make_a_cut_reply_whole() {
    assert_eq!(finish(CHAT, &sse([ending("length"), ending("stop")])).await, FinishReason::Length);
}

#[tokio::test]
async fn a_response_that_says_why_it_is_incomplete_needs_no_status() {
    let response = json!({ "output": [], "incomplete_details": { "reason": "max_messages" } });
    let streamed = sse([json!({ "type": "response.done", "response": response })]);
    for body in [response.to_string(), streamed] {
        assert_eq!(finish(RESPONSES, &body).await, FinishReason::Other("max_messages".into()));
    }
}

async fn refused_by_groq(written: &str, in_stream: bool) -> art_core::Result<Reply> {
    let error = json!({ "error": {
        "message": "missing properties: 'city'", "code": "tool_use_failed", "failed_generation": written, "status_code": 400,
    } });
    let response = match in_stream {
        true => ResponseTemplate::new(200).set_body_string(format!("event: error\ndata: {error}\n\n")),
        false => ResponseTemplate::new(400).set_body_json(error),
    };
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(response).mount(&server).await;
    let tools = [ToolSpec::new("weather", "", json!({}))].into_iter().collect();
    Call::to("groq").options(|options| options.with_tools(tools)).at(server.uri()).await?.reply().await
}

#[tokio::test]
async fn a_call_that_groq_refused_goes_back_as_one_that_cannot_run() {
    for in_stream in [false, true] {
        for written in [r#"{"name": "weather", "arguments": {"town": "Lima"}}"#, r#"<function=weather>{"town": "Lima"#]
        {
            let reply = refused_by_groq(written, in_stream).await.unwrap();
            let [call] = reply.message.tool_calls().collect::<Vec<_>>()[..] else { panic!("{reply:?}") };
            assert_eq!((call.name(), &reply.metadata.finish), ("weather", &Some(FinishReason::ToolCalls)));
            assert!(call.parse_arguments().is_err());
            assert!(call.arguments().contains("missing properties: 'city'") && call.arguments().ends_with(written));
        }
        assert_eq!(refused_by_groq("maybe", in_stream).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
}
