//! Real inference. The model is downloaded into the user's Hugging Face cache.

use std::{env, fs, path::PathBuf};

use art_core::{FinishReason, ProviderConfig};
use art_providers_embedded::EmbeddedFactory;
use tokenizers::Tokenizer;

use crate::{
    reference::{Reference, assert_agreement},
    tiny::{ask, at, capped},
};

fn config() -> ProviderConfig {
    ProviderConfig::new("embedded", "HuggingFaceTB/SmolLM2-135M-Instruct")
}

/// The unquantized files, where Hugging Face's own tools would look for them.
fn snapshot() -> PathBuf {
    let path = |name| env::var_os(name).map(PathBuf::from);
    let user_cache = || path("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let home = || path("HF_HOME").unwrap_or_else(|| user_cache().join("huggingface"));
    let hub = path("HF_HUB_CACHE").unwrap_or_else(|| home().join("hub"));
    let repository = hub.join("models--HuggingFaceTB--SmolLM2-135M-Instruct");
    repository.join("snapshots").join(fs::read_to_string(repository.join("refs/main")).unwrap())
}

#[tokio::test]
#[ignore = "needs a 270 MB model download; run `cargo xtask test`"]
async fn conforms() {
    art_testkit::conformance::unscripted(config(), at("./absent.gguf".as_ref()), EmbeddedFactory::new()).await;
}

#[tokio::test]
#[ignore = "needs a 270 MB model download; run `cargo xtask test`"]
async fn choices_agree_with_the_unquantized_model() {
    let model = EmbeddedFactory::new().load(&config()).await.unwrap();
    let (reference, tokenizer) =
        (Reference::read(&snapshot()), Tokenizer::from_file(snapshot().join("tokenizer.json")));
    let tokens = |text: &str| tokenizer.as_ref().unwrap().encode(text, false).unwrap().get_ids().to_vec();
    let system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";
    let mut shortfalls = Vec::new();
    for question in ["Why is the sky blue?", "Write a Python function that adds 12 to a number."] {
        let reply = ask(&model, question, capped(32)).await.unwrap();
        let prompt = tokens(&format!(
            "<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        ));
        assert_eq!(reply.metadata.usage.input_tokens, Some(prompt.len() as u64));
        shortfalls.extend(reference.shortfalls(&prompt, &tokens(&reply.text())));
    }
    println!("shortfalls from the unquantized model's best score: {shortfalls:?}");
    assert_agreement(&shortfalls);

    let reply = ask(&model, "What is the capital of France?", capped(200)).await.unwrap();
    assert!(reply.text().contains("Paris"), "{reply:?}");
    assert_eq!(reply.metadata.finish, Some(FinishReason::Stop));
}
