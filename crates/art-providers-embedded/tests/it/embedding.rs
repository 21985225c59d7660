//! The default embedding model, which is downloaded into the user's Hugging Face cache, and folders that cannot run.

use std::{fs, sync::Arc};

use art_core::{AdapterFactory, AdapterOptions, EmbedOptions, EmbeddingAdapter, ErrorKind, ProviderConfig};
use art_providers_embedded::{DEFAULT_EMBEDDING_MODEL, EmbeddedFactory};
use serde_json::json;
use wiremock::MockServer;

use crate::tiny::{Tiny, at};

pub(crate) async fn load(model: &str) -> Arc<dyn EmbeddingAdapter> {
    EmbeddedFactory::new().build_embedder(&ProviderConfig::new("embedded", model)).await.unwrap()
}

pub(crate) fn truncating() -> EmbedOptions {
    let mut options = EmbedOptions::default();
    options.truncate = true;
    options
}

#[tokio::test]
#[ignore = "needs a 91 MB model download; run `cargo xtask test`"]
async fn the_default_model_gives_the_recorded_values_and_cuts_only_when_allowed() {
    let model = load(DEFAULT_EMBEDDING_MODEL).await;
    let done = model.embed(&["This is an example sentence", ""], &EmbedOptions::default()).await.unwrap();
    // Recorded from sentence-transformers.
    let recorded = [[0.067_657, 0.063_496, 0.048_713], [-0.118_838, 0.048_299, -0.002_548]];
    for (vector, first) in done.vectors.iter().zip(recorded) {
        assert!(vector.len() == 384 && (0..3).all(|at| (vector[at] - first[at]).abs() < 1e-4), "{:?}", &vector[..3]);
    }
    assert_eq!(done.usage.input_tokens, Some(9));

    let [full, over, far_over] = [254, 255, 5_000_000].map(|words| "word ".repeat(words));
    let error = model.embed(&[&over], &EmbedOptions::default()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextOverflow);
    let done = model.embed(&[&full, &far_over], &truncating()).await.unwrap();
    assert_eq!((done.truncated, done.usage.input_tokens, &done.vectors[0]), (vec![1], Some(512), &done.vectors[1]));

    let hub = MockServer::start().await;
    let options = AdapterOptions::new().with_base_url(hub.uri());
    let config = ProviderConfig::new("embedded", DEFAULT_EMBEDDING_MODEL).with_options(options);
    EmbeddedFactory::new().build_embedder(&config).await.unwrap();
    assert!(hub.received_requests().await.unwrap().is_empty(), "a cached model needs no hub");
}

#[tokio::test]
async fn a_model_that_would_give_wrong_vectors_is_refused() {
    let tiny = Tiny::new();
    let refusal = async || tiny.factory.build_embedder(&at(&tiny.folder)).await.err().unwrap().to_string();
    assert!(refusal().await.contains("its model_type is `llama`"));

    let config = |heads: u32| {
        json!({
            "model_type": "bert", "vocab_size": 9, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1,
            "num_attention_heads": heads, "max_position_embeddings": 9, "type_vocab_size": 2, "layer_norm_eps": 1e-12,
        })
    };
    fs::create_dir(tiny.folder.join("1_Pooling")).unwrap();
    for (file, content, words) in [
        ("config.json", config(0), "do not fit together"),
        ("config.json", config(2), "modules.json"),
        ("modules.json", json!([{"type": "a.Transformer"}, {"type": "a.Pooling"}, {"type": "a.Dense"}]), "Dense"),
        ("modules.json", json!([{"type": "a.Transformer"}, {"type": "a.Pooling"}]), "1_Pooling"),
        ("1_Pooling/config.json", json!({"pooling_mode_max_tokens": true}), "max_tokens"),
        ("1_Pooling/config.json", json!({"pooling_mode": "mean", "include_prompt": false}), "prompt"),
        ("1_Pooling/config.json", json!({"pooling_mode": "cls"}), "adds 0 special tokens"),
    ] {
        fs::write(tiny.folder.join(file), content.to_string()).unwrap();
        let refusal = refusal().await;
        assert!(refusal.contains(words), "{refusal}");
    }
}
