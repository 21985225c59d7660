//! Events depend neither on how a stream is cut nor on whether its frames are read the fast way.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    recordings::server::{Script, Server, Step},
    support::{CHAT, Call, RESPONSES, chunk, sse, steady},
};

/// A frame of one of seven kinds, of which the first is the commonest.
fn frame(wire: &str, kind: u8, text: &str, number: usize) -> Value {
    let event =
        |kind, position| json!({ "type": kind, "output_index": position, "delta": text, "sequence_number": number });
    let mut frame = match (wire, kind) {
        (CHAT, 0) => chunk(json!({ "content": text })),
        (CHAT, 1) => chunk(json!({ "content": "", "reasoning_content": text })),
        (CHAT, 2) => chunk(json!({ "reasoning": text, "reasoning_content": "same" })),
        (CHAT, 3) => chunk(json!({ "refusal": text })),
        (CHAT, 4) => {
            chunk(json!({ "content": text, "tool_calls": [{ "function": { "name": "f", "arguments": "1" } }] }))
        }
        (CHAT, 5) => chunk(json!({ "tool_calls": [{ "index": number / 8, "function": { "arguments": text } }] })),
        (CHAT, _) => json!({ "choices": [{ "delta": { "content": text } }], "usage": { "prompt_tokens": number / 3 } }),
        (_, 0) => event("response.output_text.delta", 1),
        (_, 1) => event("response.reasoning_summary_text.delta", 0),
        (_, 2) => event("response.reasoning_text.delta", 0),
        (_, 3) => event("response.refusal.delta", 2),
        (_, 4) => event("response.function_call_arguments.delta", 3),
        _ => {
            json!({ "type": "response.output_item.done", "item": { "type": "message", "content": [{ "text": text }] } })
        }
    };
    frame["obfuscation"] = "x".repeat(number % 4).into();
    frame
}

async fn events(wire: &'static str, server: &Server, frames: &[Value], cuts: &[Index]) -> Vec<Value> {
    let ending = json!({ "type": "response.completed", "choices": [{ "finish_reason": "stop" }] });
    // Pieces of arguments need a call to belong to.
    let start = |index: usize| chunk(json!({ "tool_calls": [{ "index": index, "function": { "name": "f" } }] }));
    let starts = (0..if wire == CHAT { 4 } else { 0 }).map(start);
    let body = sse(starts.chain(frames.iter().cloned()).chain([ending])).into_bytes();
    let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(body.len())).chain([0, body.len()]).collect();
    cuts.sort_unstable();
    server.set(Script::ok(cuts.windows(2).map(|cut| Step::send(&body[cut[0]..cut[1]]))));
    steady(Call::to(wire).options(|it| it.with_argument_deltas(true)).at(server.url()).await.unwrap()).await
}

#[test]
fn any_chunking_and_either_path_give_the_same_events() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = Server::start(Script::default());
    let config =
        ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let runs = prop::collection::vec((0..7u8, prop::collection::vec("[ab é🦀\"\\\\\n]{0,3}", 1..5)), 1..8);
    let cuts = prop::collection::vec(any::<Index>(), 0..40);
    proptest!(config, |(wire in prop::sample::select(&[CHAT, RESPONSES][..]), runs in runs, cuts in cuts)| {
        let texts = runs.iter().flat_map(|(kind, texts)| texts.iter().map(|text| (*kind, text)));
        let alike: Vec<_> = texts.enumerate().map(|(number, (kind, text))| frame(wire, kind, text, number)).collect();
        // An unknown field that changes every time keeps each frame on the general path.
        let mut unlike = alike.clone();
        unlike.iter_mut().enumerate().for_each(|(number, frame)| frame["unknown"] = number.into());

        let general = runtime.block_on(events(wire, &server, &unlike, &[]));
        prop_assert!(general.iter().all(|event| event.get("error").is_none()), "{general:?}");
        prop_assert_eq!(&runtime.block_on(events(wire, &server, &alike, &[])), &general);
        prop_assert_eq!(&runtime.block_on(events(wire, &server, &alike, &cuts)), &general);
    });
}
