//! A loop with reasoning, parallel calls and pictures from a tool falls back to another wire half-way, and later returns.

use std::time::Duration;

use art_agent::{Agent, RunSettings, RunStatus};
use art_core::{Effort, Error, ErrorKind, ModelParams, Reasoning};
use art_manager::{Engine, Fallback, Manager};
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::json;

use crate::{PICTURE, calculator, chart, provider};

/// A model whose name turns on the wire's rules for reasoning.
fn reasoning_model(wire: Wire) -> &'static str {
    match wire {
        Wire::Responses => "gpt-5",
        Wire::Anthropic => "claude-sonnet-4-5",
        Wire::Bedrock => "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        Wire::Gemini => "gemini-3-pro-preview",
        _ => "qwen3",
    }
}

/// The picture stands between the sums, where a wire that moves it must not part the results.
fn two_sums(first: &str, second: &str) -> ScriptedReply {
    ScriptedReply::new()
        .with_thinking("These do not depend on each other.")
        .with_text("Calculating.")
        .with_tool_call("calculator", json!({"expression": first}))
        .with_tool_call("chart", json!({}))
        .with_tool_call("calculator", json!({"expression": second}))
}

async fn change(from: Wire, to: Wire, stream: bool) {
    let outage = || ScriptedReply::error(Error::new(ErrorKind::Overloaded, "Overloaded"));
    let answer = ScriptedReply::new().with_thinking("That is all.").with_text("Done.");
    let first = StrictProvider::start(from, [two_sums("1111 * 1111", "2222 * 2222"), outage(), outage(), answer]);
    let second = StrictProvider::start(to, [two_sums("3333 * 3333", "4444 * 4444"), two_sums("5555 * 5555", "6 * 6")]);
    let (first, second) = (first.await.unwrap(), second.await.unwrap());
    let [main, spare] = [first.config("first", reasoning_model(from)), second.config("second", reasoning_model(to))];

    let manager = Manager::builder().provider(provider(from, &main)).provider(provider(to, &spare)).build();
    let engine = Fallback::new(Engine::new(manager), [spare]).with_cool_down(u32::MAX, Duration::ZERO);
    let params = ModelParams::new().with_reasoning(Reasoning::Effort(Effort::Low));
    let mut settings = RunSettings::default().with_params(params);
    settings.stream = Some(stream);
    let outcome = Agent::builder(engine, main)
        .tools(calculator().with(chart()).unwrap())
        .settings(|_| settings)
        .build()
        .run("Square these.")
        .await;

    let case = format!("from {from:?} to {to:?}, stream: {stream}");
    assert_eq!((first.refusals(), second.refusals()), (vec![], vec![]), "{case}");
    let result = outcome.expect(&case);
    assert_eq!((result.status, result.response.as_deref()), (RunStatus::Success, Some("Done.")), "{case}");
    let bodies = |server: &StrictProvider| server.requests().iter().map(|it| it.body.to_string()).collect::<Vec<_>>();
    let (to_first, to_second) = (bodies(&first), bodies(&second));
    assert_eq!((to_first.len(), to_second.len()), (4, 2), "{case}");
    assert!(["1234321", "4937284"].iter().all(|square| to_second[0].contains(square)), "{case}: {}", to_second[0]);
    assert!(["1234321", "30858025"].iter().all(|square| to_first[3].contains(square)), "{case}: {}", to_first[3]);
    let pictures = [&to_second[0], &to_second[1], &to_first[3]].map(|body| body.matches(PICTURE.1).count());
    assert_eq!(pictures, [1, 2, 3], "{case}");
}

#[tokio::test]
async fn every_ordered_pair_of_wires_is_accepted() {
    for from in Wire::ALL {
        for to in Wire::ALL {
            change(*from, *to, true).await;
            change(*from, *to, false).await;
        }
    }
}
