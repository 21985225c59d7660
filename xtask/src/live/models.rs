//! The models of the live tests, made from their published weights.

use std::{env, fs, path::PathBuf};

use anyhow::Result;

use super::OllamaCli;
use crate::{http, shell};

/// A Modelfile without its `FROM` line.
const MODELFILE: &str = include_str!("smollm2.Modelfile");
const PUBLISHER: &str = "HuggingFaceTB";
const FILES: [&str; 6] = [
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
];

pub(super) struct Model {
    pub(super) name: &'static str,
    repository: &'static str,
}

/// The smallest of its family that was trained to call tools.
pub(super) const WITH_TOOLS: Model = Model { name: "smollm2-tools", repository: "SmolLM2-1.7B-Instruct" };
pub(super) const SMALL: Model = Model { name: "smollm2-small", repository: "SmolLM2-135M-Instruct" };

impl Model {
    /// Puts the model into Ollama's store, unless it is there and was made with today's Modelfile.
    pub(super) fn create(&self, ollama: &OllamaCli) -> Result<()> {
        let made_with = ollama.store.join(format!("{}.made-with", self.name));
        if fs::read_to_string(&made_with).is_ok_and(|modelfile| modelfile == MODELFILE) {
            return Ok(());
        }
        let modelfile = shell::cache().join("Modelfile");
        fs::write(&modelfile, format!("FROM \"{}\"\n{MODELFILE}", self.fetch()?.display()))?;
        shell::run(ollama.command().args(["create", self.name, "--quantize", "q8_0", "--file"]).arg(modelfile))?;
        Ok(fs::write(made_with, MODELFILE)?)
    }

    fn fetch(&self) -> Result<PathBuf> {
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let folder = shell::cache().join("models").join(self.repository);
        for file in FILES {
            http::download(&format!("{hub}/{PUBLISHER}/{}/resolve/main/{file}", self.repository), &folder.join(file))?;
        }
        Ok(folder.canonicalize()?)
    }
}
