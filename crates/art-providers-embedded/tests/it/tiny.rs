//! A synthetic model with seeded random weights: two shards, grouped queries, its own output matrix and llama3 rope
//! scaling. Each letter is one token, and it never ends a reply by itself.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use art_core::{CallOptions, ModelParams, Prompt, ProviderAdapter, ProviderConfig, Reply, Result};
use art_providers_embedded::{EmbeddedAdapter, EmbeddedFactory, Progress};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

pub(crate) const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub(crate) const TEMPLATE: &str = "{% for message in messages %}{{ message.content }}{% endfor %}";
/// Enough for SmolLM3 to differ from Llama.
const LAYERS: usize = 4;
pub(crate) const SHARDS: [&str; 2] = ["model-1.safetensors", "model-2.safetensors"];

/// A model folder, and an empty cache with a factory that uses it.
pub(crate) struct Tiny {
    pub(crate) root: TempDir,
    pub(crate) folder: PathBuf,
    pub(crate) factory: EmbeddedFactory,
    progress: Arc<Mutex<Vec<Progress>>>,
}

impl Tiny {
    pub(crate) fn new() -> Self {
        let root = TempDir::new().unwrap();
        let folder = root.path().join("tiny");
        write_model(&folder);
        let progress = Arc::<Mutex<Vec<_>>>::default();
        let seen = progress.clone();
        let factory = EmbeddedFactory::new().with_progress(move |step| seen.lock().unwrap().push(step.clone()));
        Self { factory: factory.with_home(root.path().join("home")), root, folder, progress }
    }

    pub(crate) fn config(&self) -> ProviderConfig {
        at(&self.folder)
    }

    pub(crate) async fn load(&self) -> EmbeddedAdapter {
        self.factory.load(&self.config()).await.unwrap()
    }

    /// What has been reported since the last look.
    pub(crate) fn progress(&self) -> Vec<Progress> {
        std::mem::take(&mut self.progress.lock().unwrap())
    }

    pub(crate) fn configure(&self, key: &str, value: Value) {
        self.configure_all([(key, value)]);
    }

    pub(crate) fn configure_all<'a>(&self, changes: impl IntoIterator<Item = (&'a str, Value)>) {
        let mut config = config();
        changes.into_iter().for_each(|(key, value)| config[key] = value);
        fs::write(self.folder.join("config.json"), config.to_string()).unwrap();
    }
}

pub(crate) fn at(path: &Path) -> ProviderConfig {
    ProviderConfig::new("embedded", path.to_str().unwrap())
}

pub(crate) fn capped(tokens: u32) -> ModelParams {
    ModelParams::new().with_max_tokens(tokens)
}

pub(crate) fn options(params: ModelParams) -> CallOptions {
    CallOptions::new("thread", ProviderConfig::new("embedded", "test")).with_params(params)
}

pub(crate) async fn ask(model: &EmbeddedAdapter, prompt: impl Into<Prompt>, params: ModelParams) -> Result<Reply> {
    model.call(&prompt.into(), &options(params)).await?.reply().await
}

pub(crate) fn tokens(text: &str) -> Vec<u32> {
    text.chars().map(|letter| LETTERS.find(letter).unwrap() as u32).collect()
}

fn config() -> Value {
    json!({
        "model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": LETTERS.len(),
        "num_hidden_layers": LAYERS, "hidden_size": 64, "intermediate_size": 96, "rms_norm_eps": 1e-5,
        "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 48,
        "max_position_embeddings": 1_000_000, "tie_word_embeddings": false, "rope_theta": 1000.0,
        "rope_scaling": {
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    })
}

fn tensor_sizes() -> Vec<(String, Vec<usize>)> {
    let layer: [(_, &[usize]); 9] = [
        ("input_layernorm", &[64]),
        ("post_attention_layernorm", &[64]),
        ("self_attn.q_proj", &[192, 64]),
        ("self_attn.k_proj", &[96, 64]),
        ("self_attn.v_proj", &[96, 64]),
        ("self_attn.o_proj", &[64, 192]),
        ("mlp.gate_proj", &[96, 64]),
        ("mlp.up_proj", &[96, 64]),
        ("mlp.down_proj", &[64, 96]),
    ];
    let table = [LETTERS.len(), 64];
    let others = [("model.embed_tokens", &table[..]), ("model.norm", &[64]), ("lm_head", &table)];
    let layers = (0..LAYERS).flat_map(|index| layer.map(|(part, dims)| (format!("model.layers.{index}.{part}"), dims)));
    let all = layers.chain(others.map(|(name, dims)| (name.into(), dims)));
    all.map(|(name, dims)| (format!("{name}.weight"), dims.into())).collect()
}

fn write_model(folder: &Path) {
    fs::create_dir(folder).unwrap();
    let (mut random, mut index) = (fastrand::Rng::with_seed(3), Map::new());
    for (shard, sizes) in SHARDS.iter().zip(tensor_sizes().chunks(20)) {
        let mut values = |dims: &[usize]| -> Vec<u8> {
            let middle = if dims.len() == 1 { 1.0 } else { 0.0 };
            (0..dims.iter().product()).flat_map(|_| (middle + 0.6 * (random.f32() - 0.5)).to_le_bytes()).collect()
        };
        let data: Vec<_> = sizes.iter().map(|(_, dims)| values(dims)).collect();
        let views = sizes.iter().zip(&data).map(|((name, dims), data)| {
            index.insert(name.clone(), json!(shard));
            (name, TensorView::new(Dtype::F32, dims.clone(), data).unwrap())
        });
        fs::write(folder.join(shard), safetensors::serialize(views, None).unwrap()).unwrap();
    }
    let vocabulary: Map<_, _> = LETTERS.char_indices().map(|(id, letter)| (letter.into(), id.into())).collect();
    let model = json!({ "type": "BPE", "vocab": vocabulary, "merges": [] });
    for (name, content) in [
        ("config.json", config()),
        ("model.safetensors.index.json", json!({ "weight_map": index })),
        ("tokenizer.json", json!({ "model": model, "decoder": { "type": "Fuse" } })),
        ("tokenizer_config.json", json!({ "chat_template": TEMPLATE })),
    ] {
        fs::write(folder.join(name), content.to_string()).unwrap();
    }
}
