//! Fuzzes the parser that `ART_FUZZ_TARGET` names. The targets share one binary, since linking is slow.

#![no_main]

mod arguments;
mod calculator;
mod embedded;
mod framing;
mod job;
mod masking;
mod mcp;
mod replies;
mod support;
mod wires;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("ART_FUZZ_TARGET").unwrap_or_default().as_str() {
        "sse" => framing::sse,
        "ndjson" => framing::ndjson,
        "chat" => wires::chat,
        "responses" => wires::responses,
        "anthropic" => wires::anthropic,
        "gemini" => wires::gemini,
        "bedrock" => wires::bedrock,
        "ollama" => wires::ollama,
        "think" => replies::think,
        "prompted" => replies::prompted,
        "plan" => replies::plan,
        "action" => replies::action,
        "embedded" => embedded::reply,
        "arguments" => arguments::mended,
        "mcp" => mcp::lenient_json,
        "masking" => masking::text,
        "job" => job::envelope,
        "calculator" => calculator::expression,
        other => panic!("ART_FUZZ_TARGET must name a target in targets.json, not `{other}`"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
