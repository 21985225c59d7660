//! The scenarios, on the traffic that real servers gave them.

use art_core::{Channel, EventKind, sorted_json};
use art_testkit::Recorder;
use serde_json::{Value, json};
use wiremock::{
    Mock, MockServer, ResponseTemplate,
    matchers::{method, path},
};

use crate::scenario::{Scenario, for_each_scenario};

for_each_scenario!(replay);

async fn replay(name: &str, scenario: Scenario) {
    let file = format!("{}/../../fixtures/traffic/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let exchanges: Vec<Value> = serde_json::from_str(&std::fs::read_to_string(&file).expect(&file)).unwrap();
    let server = MockServer::start().await;
    for exchange in &exchanges {
        mock(&exchange["request"], &exchange["response"]).mount(&server).await;
    }
    let recorder = scenario.run(&server.uri(), text(&exchanges[0]["request"]["body"]["model"])).await;

    let requests = server.received_requests().await.unwrap();
    let bodies: Vec<Value> = requests.iter().map(|request| request.body_json().unwrap()).collect();
    insta::assert_snapshot!(format!("{name}_requests"), format!("{:#}", sorted_json(&json!(bodies))));
    insta::assert_snapshot!(format!("{name}_events"), events(&recorder));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Answers one such request with the stored response.
pub(crate) fn mock(request: &Value, response: &Value) -> Mock {
    let joined = |lines: &Value| lines.as_array().unwrap().iter().map(text).collect::<String>();
    let body = match response.get("latin1_lines") {
        Some(lines) => joined(lines).chars().map(|letter| u8::try_from(letter).unwrap()).collect(),
        None => joined(&response["lines"]).into_bytes(),
    };
    let status = u16::try_from(response["status"].as_u64().unwrap()).unwrap();
    let response = ResponseTemplate::new(status).set_body_raw(body, text(&response["content_type"]));
    let route = Mock::given(method(text(&request["method"]))).and(path(text(&request["path"])));
    route.respond_with(response).up_to_n_times(1).expect(1)
}

/// One line for each event, and for each run of tokens.
fn events(recorder: &Recorder) -> String {
    let calls = recorder.to_json_lines();
    let calls = calls.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["events"].take());
    let events: Vec<_> = calls.flat_map(|events| serde_json::from_value::<Vec<EventKind>>(events).unwrap()).collect();
    events.chunk_by(|one, next| channel(one).is_some() && channel(one) == channel(next)).map(describe).collect()
}

fn channel(event: &EventKind) -> Option<Channel> {
    if let EventKind::Token(token) = event { Some(token.channel()) } else { None }
}

/// Leaves out what differs from run to run: ART's own call ids, and timings.
fn describe(run: &[EventKind]) -> String {
    let line = match run[0].clone() {
        EventKind::Token(first) => {
            let tokens: Vec<_> = run.iter().map(|event| json!(event)["token"]["text"].take()).collect();
            json!({format!("{:?}", first.channel()).to_lowercase(): tokens})
        }
        EventKind::ToolCall(call) => json!({"tool_call": call.with_id("[id]")}),
        EventKind::Metadata(mut metadata) => {
            metadata.first_token_ms = None;
            metadata.generation_ms = None;
            json!({"metadata": metadata})
        }
        other => json!(other),
    };
    format!("{}\n", sorted_json(&line))
}
