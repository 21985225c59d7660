//! The strict providers are no stricter than the real ones, going by requests that those accepted.

use std::{
    fs,
    path::{Path, PathBuf},
};

use art_testkit::strict::{ChatHost, Wire, WireFormat, WireRequest};
use serde_json::Value;

/// What only the server that made it can verify.
const SIGNED: [&str; 5] =
    ["reasoningContent", "ignature\"", "\"redacted_thinking\"", "\"type\":\"reasoning\"", "previous_response_id"];

fn check(file: &str, provider: &str, format: impl WireFormat) {
    let beside_workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/recordings");
    let path = std::env::var_os("RECORDINGS").map_or(beside_workspace, PathBuf::from).join(file);
    let lines = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let cases = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let accepted = cases.filter(|case| case["provider"] == provider && case["response"]["status"] == 200);
    let unsigned =
        accepted.filter(|case| !SIGNED.iter().any(|mark| case["request"]["body"].to_string().contains(mark)));
    let verdicts: Vec<_> = unsigned.map(|case| (format.admit(&request(&case), &[]), case["id"].clone())).collect();

    let refused = verdicts.iter().filter_map(|(verdict, id)| Some(format!("{id}: {}", verdict.as_ref().err()?)));
    assert_eq!(refused.collect::<Vec<_>>().join("\n"), "");
    assert!(!verdicts.is_empty(), "{file} has no request to {provider}");
    println!("{provider} in {file}: {} requests admitted", verdicts.len());
}

fn request(case: &Value) -> WireRequest {
    let path = case["request"]["path"].as_str().unwrap();
    let path =
        if path.ends_with("/chat/completions") { "/v1/chat/completions" } else { path.trim_start_matches("/bedrock") };
    let request = WireRequest::new(path, case["request"]["body"].clone()).with_header("authorization", "Bearer key");
    request.with_header("x-goog-api-key", "key").with_header("anthropic-version", "2023-06-01")
}

#[test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
fn shared_recordings_of_chat_completions() {
    check("openai-chat.jsonl", "openai", ChatHost::OpenAi);
}

#[test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
fn shared_recordings_of_responses() {
    check("openai-responses.jsonl", "openai", Wire::Responses);
}

#[test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
fn shared_recordings_of_anthropic() {
    check("anthropic.jsonl", "anthropic", Wire::Anthropic);
}

#[test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
fn shared_recordings_of_gemini() {
    check("gemini.jsonl", "gemini", Wire::Gemini);
}

#[test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
fn shared_recordings_of_ollama() {
    check("ollama.jsonl", "ollama", Wire::Ollama);
}

#[test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
fn shared_recordings_of_bedrock() {
    check("bedrock.jsonl", "bedrock", Wire::Bedrock);
}
