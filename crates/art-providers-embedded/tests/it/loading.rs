use std::{fs, path::PathBuf};

use art_core::{AdapterOptions, ErrorKind, ProviderConfig};
use art_providers_embedded::{DEFAULT_MODEL, EmbeddedFactory, Progress, RECOMMENDED_MODEL};
use candle_core::{
    Device,
    quantized::{
        GgmlDType, QTensor,
        gguf_file::{self, Content, Value},
    },
};
use serde_json::json;

use crate::{
    reference::{Reference, assert_agreement},
    tiny::{LETTERS, SHARDS, Tiny, ask, at, capped, tokens},
};

async fn assert_refused(tiny: &Tiny, config: &ProviderConfig, kind: ErrorKind, cause: &str) {
    let error = tiny.factory.load(config).await.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(cause), "{:?}: {error}", error.kind());
}

/// The model as another program would write it: by candle, in F32, with a vocabulary in place of a tokenizer.json.
async fn foreign_gguf(tiny: &Tiny, changes: &[(&str, Value)]) -> PathBuf {
    tiny.load().await;
    let mut file = fs::File::open(tiny.factory.cached_file(&tiny.config()).unwrap()).unwrap();
    let mut content = Content::read(&mut file).unwrap();
    content.metadata.remove("tokenizer.huggingface.json");
    let letters = Value::Array(LETTERS.chars().map(|letter| Value::String(letter.into())).collect());
    let vocabulary = [("tokenizer.ggml.model", Value::String("gpt2".into())), ("tokenizer.ggml.tokens", letters)];
    content.metadata.extend(vocabulary.iter().chain(changes).map(|(key, value)| (key.to_string(), value.clone())));
    let mut widened = |name| {
        let values = content.tensor(&mut file, name, &Device::Cpu).unwrap().dequantize(&Device::Cpu).unwrap();
        QTensor::quantize(&values, GgmlDType::F32).unwrap()
    };
    let tensors: Vec<_> = content.tensor_infos.keys().map(|name| (name.as_str(), widened(name))).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (*name, tensor)).collect();
    let metadata: Vec<_> = content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let path = tiny.root.path().join("foreign.gguf");
    gguf_file::write(&mut fs::File::create(&path).unwrap(), &metadata, &tensors).unwrap();
    path
}

#[tokio::test]
async fn a_folder_is_converted_once_and_again_when_it_changes() {
    let tiny = Tiny::new();
    assert_eq!(tiny.factory.cached_file(&tiny.config()), None);
    tiny.load().await;
    let first = tiny.factory.cached_file(&tiny.config()).unwrap();
    let [.., Progress::Converting { done_bytes, total_bytes, .. }, Progress::Loading, Progress::Ready] =
        tiny.progress()[..]
    else {
        panic!("the conversion was not reported");
    };
    assert_eq!([done_bytes, total_bytes], [fs::metadata(&first).unwrap().len(); 2]);

    tiny.load().await;
    assert_eq!(tiny.progress(), [Progress::Loading, Progress::Ready]);

    tiny.configure("tie_word_embeddings", json!(true));
    let reply = ask(&tiny.load().await, "hello", capped(40)).await.unwrap();
    assert_agreement(&Reference::read(&tiny.folder).shortfalls(&tokens("hello"), &tokens(&reply.text())));
    assert!(!first.exists());
}

#[tokio::test]
async fn another_programs_gguf_runs_with_its_own_vocabulary() {
    let tiny = Tiny::new();
    let model = tiny.factory.load(&at(&foreign_gguf(&tiny, &[]).await)).await.unwrap();
    let reply = ask(&model, "hello", capped(40)).await.unwrap();
    assert_agreement(&Reference::read(&tiny.folder).shortfalls(&tokens("hello"), &tokens(&reply.text())));
}

#[tokio::test]
async fn what_a_folder_needs_and_we_lack_is_named() {
    use ErrorKind::{InvalidConfig, Unsupported};
    let tiny = Tiny::new();
    for (key, value, kind, cause) in [
        ("model_type", json!("qwen2"), Unsupported, "`qwen2`"),
        ("architectures", json!(["LlamaForSequenceClassification"]), Unsupported, "SequenceClassification"),
        ("rope_scaling", json!({ "type": "yarn" }), Unsupported, "`yarn`"),
        ("attention_bias", json!(true), Unsupported, "`attention_bias`"),
        ("num_hidden_layers", json!(1), Unsupported, "`model.layers.1."),
        ("num_hidden_layers", json!(5), InvalidConfig, "`model.layers.4."),
        ("num_attention_heads", json!(0), InvalidConfig, "impossible"),
        ("intermediate_size", json!(128), InvalidConfig, "[96, 64], not [128, 64]"),
    ] {
        tiny.configure(key, value);
        assert_refused(&tiny, &tiny.config(), kind, cause).await;
    }
    let tiny = Tiny::new();
    fs::remove_file(tiny.folder.join("tokenizer_config.json")).unwrap();
    assert_refused(&tiny, &tiny.config(), Unsupported, "no chat template").await;
    fs::write(tiny.folder.join(SHARDS[1]), "version https://git-lfs.github.com/spec/v1").unwrap();
    assert_refused(&tiny, &tiny.config(), InvalidConfig, SHARDS[1]).await;
    assert_eq!(tiny.factory.cached_file(&tiny.config()), None);
}

#[tokio::test]
async fn what_a_gguf_needs_and_we_lack_is_named() {
    let tiny = Tiny::new();
    for (key, value) in
        [("general.architecture", "gemma3"), ("tokenizer.ggml.model", "t5"), ("llama.rope.scaling.type", "yarn")]
    {
        let path = foreign_gguf(&tiny, &[(key, Value::String(value.into()))]).await;
        assert_refused(&tiny, &at(&path), ErrorKind::Unsupported, value).await;
    }
}

#[tokio::test]
async fn a_damaged_gguf_is_an_error() {
    let tiny = Tiny::new();
    let path = foreign_gguf(&tiny, &[("general.alignment", Value::U32(0))]).await;
    assert_refused(&tiny, &at(&path), ErrorKind::InvalidConfig, "foreign.gguf").await;
    let whole = fs::read(foreign_gguf(&tiny, &[]).await).unwrap();
    for length in [0, 3, 100, whole.len() / 2, whole.len() - 40] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_refused(&tiny, &at(&path), ErrorKind::InvalidConfig, "foreign.gguf").await;
    }
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let tiny = Tiny::new();
    for (name, value) in [("context_tokens", 2_000_000), ("threads", 5000), ("thread", 1)] {
        let config = tiny.config().with_options(AdapterOptions::new().with_setting(name, value));
        assert_refused(&tiny, &config, ErrorKind::InvalidConfig, name).await;
    }
}

#[test]
fn a_machine_with_only_the_earlier_default_keeps_it() {
    let home = tempfile::tempdir().unwrap();
    let factory = EmbeddedFactory::new().with_home(home.path());
    let install = |model: &str| {
        let (folder, commit) = (format!("models--{}", model.replace('/', "--")), "a".repeat(40));
        for file in [format!("hub/{folder}/refs/main"), format!("assets/art/{folder}/{commit}.v1.q8_0.gguf")] {
            let file = home.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, &commit).unwrap();
        }
    };
    assert_eq!(factory.default_model(), RECOMMENDED_MODEL);
    install(DEFAULT_MODEL);
    assert_eq!(factory.default_model(), DEFAULT_MODEL);
    install(RECOMMENDED_MODEL);
    assert_eq!(factory.default_model(), RECOMMENDED_MODEL);
}
