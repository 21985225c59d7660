//! Chooses the context window where the settings name none.

use std::collections::BTreeMap;

use art_core::Result;
use art_http::{Endpoint, parse, to_json};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::running;

/// A server with little video memory chooses 4,096 tokens, which a few tools fill.
const LEAST: u32 = 16_384;

#[derive(Clone, Copy, Debug)]
pub(crate) struct NumCtx {
    pub(crate) tokens: u32,
    /// Whether the model is known to have this window. The server lowers one that is above the model's own.
    pub(crate) is_certain: bool,
}

impl NumCtx {
    /// For a server that does not say what it has chosen.
    pub(crate) const FALLBACK: Self = Self { tokens: LEAST, is_certain: false };
}

#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) chat: Endpoint,
    pub(crate) running: Endpoint,
    pub(crate) show: Endpoint,
}

#[derive(Deserialize)]
struct ModelDetails {
    /// The model file's `PARAMETER` lines.
    parameters: Option<String>,
    model_info: Option<BTreeMap<String, Box<RawValue>>>,
    /// Set for a model in Ollama's cloud, which ignores `num_ctx`.
    remote_host: Option<String>,
}

impl ModelDetails {
    fn in_model_file(&self) -> Option<u32> {
        let mut lines = self.parameters.as_deref()?.lines();
        lines.find_map(|line| line.trim().strip_prefix("num_ctx")?.trim().parse().ok())
    }

    /// It stands under `ARCHITECTURE.context_length`.
    fn trained(&self) -> Option<u32> {
        let is_it = |key: &str| key.split_once('.').is_some_and(|(_, rest)| rest == "context_length");
        self.model_info.as_ref()?.iter().find(|(key, _)| is_it(key))?.1.get().parse().ok()
    }
}

impl Server {
    /// What the model file or the server has chosen, but at least [`LEAST`] and at most what the model was trained for.
    pub(crate) async fn choose_window(&self, model: &str) -> Result<NumCtx> {
        let details: ModelDetails = parse(&self.show.post(to_json(&json!({ "model": model }))?).await?)?;
        if details.remote_host.is_some() {
            return Ok(NumCtx::FALLBACK);
        }
        let trained = details.trained();
        let chosen = match details.in_model_file() {
            Some(tokens) => tokens,
            None if trained.is_some_and(|most| most <= LEAST) => LEAST,
            None => self.servers_window(model).await?.unwrap_or(LEAST),
        };
        Ok(NumCtx { tokens: chosen.max(LEAST).min(trained.unwrap_or(u32::MAX)), is_certain: trained.is_some() })
    }

    /// The server shows its choice only by loading the model. One that is loaded with enough is left as it is.
    async fn servers_window(&self, model: &str) -> Result<Option<u32>> {
        if let Some(tokens @ LEAST..) = self.loaded_window(model).await? {
            return Ok(Some(tokens));
        }
        self.chat.post(to_json(&json!({ "model": model, "messages": [], "stream": false }))?).await?;
        self.loaded_window(model).await
    }

    async fn loaded_window(&self, model: &str) -> Result<Option<u32>> {
        Ok(running::find(&self.running, model).await?.and_then(|loaded| loaded.context_length))
    }
}
