//! SmolLM3's next-token choices beside those of transformers.

use std::{env, path::Path, process::Command};

use art_core::ProviderConfig;
use art_providers_embedded::EmbeddedFactory;
use serde_json::json;

use crate::{
    reference::assert_agreement,
    tiny::{ask, capped},
};

const MODEL: &str = "HuggingFaceTB/SmolLM3-3B";

#[tokio::test]
#[ignore = "needs transformers, a 6.2 GB model and 14 GB of memory; run `cargo xtask live`"]
async fn smollm3_chooses_as_transformers_does() {
    let python = env::var_os("ART_LIVE_SENTENCE_PYTHON").expect("ART_LIVE_SENTENCE_PYTHON; run `cargo xtask live`");
    let model = EmbeddedFactory::new().load(&ProviderConfig::new("embedded", MODEL)).await.unwrap();
    let long = format!("{}\nWhat is this text about?", &include_str!("../../../../../LICENSE-APACHE")[..1500]);
    let (mut exchanges, mut prompt_lengths) = (Vec::new(), Vec::new());
    for question in ["Why is the sky blue?", "Write a Python function that adds 12 to a number.", &long] {
        let reply = ask(&model, question, capped(40)).await.unwrap();
        exchanges.push(json!({ "question": question, "reply": reply.text() }));
        prompt_lengths.push(reply.metadata.usage.input_tokens.unwrap());
    }
    drop(model);

    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/live/choices.py");
    let output = Command::new(python).arg(script).arg(MODEL).arg(json!(exchanges).to_string()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let judged: Vec<(u64, Vec<f32>)> = serde_json::from_slice(&output.stdout).unwrap();
    let (lengths, shortfalls): (Vec<_>, Vec<_>) = judged.into_iter().unzip();
    println!("shortfalls from transformers' best score: {shortfalls:?}");
    assert_eq!(lengths, prompt_lengths);
    assert_agreement(&shortfalls.concat());
}
