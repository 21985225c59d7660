//! The models of the live tests, made from their published weights.

use std::{env, fs, path::PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::OllamaCli;
use crate::{http, shell};

const FILES: [&str; 5] =
    ["config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"];

pub(crate) struct Model {
    pub(crate) name: &'static str,
    weights: Weights,
    /// A Modelfile without its `FROM` line.
    modelfile: &'static str,
}

enum Weights {
    /// A repository of a model that chats.
    Chat(&'static str),
    /// A repository of a sentence-transformers model that takes the mean of its tokens.
    MeanPooling(&'static str),
    SameAs(&'static Model),
}

/// In an order in which they can be made.
pub(super) const ALL: [Model; 4] = [SMALL, WITH_TOOLS, THINKING, EMBEDDING];

/// The smallest of its family that was trained to call tools.
pub(crate) const WITH_TOOLS: Model = Model {
    name: "smollm2-tools",
    weights: Weights::Chat("HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    modelfile: include_str!("smollm2.Modelfile"),
};
pub(super) const SMALL: Model = Model {
    name: "smollm2-small",
    weights: Weights::Chat("HuggingFaceTB/SmolLM2-135M-Instruct"),
    modelfile: include_str!("smollm2.Modelfile"),
};
pub(crate) const THINKING: Model = Model {
    name: "smollm2-thinking",
    weights: Weights::SameAs(&WITH_TOOLS),
    modelfile: include_str!("thinking.Modelfile"),
};
pub(crate) const EMBEDDING: Model =
    Model { name: "minilm", weights: Weights::MeanPooling("sentence-transformers/all-MiniLM-L6-v2"), modelfile: "" };

impl Model {
    /// Puts the model into Ollama's store, unless it is there and was made with today's Modelfile.
    pub(super) fn create(&self, ollama: &OllamaCli) -> Result<()> {
        let made_with = ollama.store.join(format!("{}.made-with", self.name));
        if fs::read_to_string(&made_with).is_ok_and(|modelfile| modelfile == self.modelfile) {
            return Ok(());
        }
        let mut create = ollama.command();
        create.args(["create", self.name]);
        let source = match self.weights {
            Weights::Chat(repository) => {
                create.args(["--quantize", "q8_0"]);
                fetch(repository, &["generation_config.json"])?.display().to_string()
            }
            Weights::MeanPooling(repository) => with_mean_pooling(fetch(repository, &[])?)?.display().to_string(),
            Weights::SameAs(model) => model.name.to_owned(),
        };
        let modelfile = shell::cache().join("Modelfile");
        fs::write(&modelfile, format!("FROM \"{source}\"\n{}", self.modelfile))?;
        shell::run(create.arg("--file").arg(modelfile))?;
        Ok(fs::write(made_with, self.modelfile)?)
    }
}

fn fetch(repository: &str, extra_files: &[&str]) -> Result<PathBuf> {
    let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let folder = shell::cache().join("models").join(repository);
    for file in FILES.iter().chain(extra_files) {
        http::download(&format!("{hub}/{repository}/resolve/main/{file}"), &folder.join(file))?;
    }
    Ok(folder.canonicalize()?)
}

/// `ollama create` loses the subfolder that describes the pooling, so that description goes into the main config.
fn with_mean_pooling(folder: PathBuf) -> Result<PathBuf> {
    let mut config: Value = serde_json::from_slice(&fs::read(folder.join("config.json"))?)?;
    config["pooling_mode_mean_tokens"] = true.into();
    fs::write(folder.join("config.json"), config.to_string())?;
    let modules = json!([{"type": "sentence_transformers.models.Pooling", "path": "."}]);
    fs::write(folder.join("modules.json"), modules.to_string())?;
    Ok(folder)
}
