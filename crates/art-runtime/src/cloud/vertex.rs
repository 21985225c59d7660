//! Google's Vertex AI, for Gemini and Claude.

use std::sync::Arc;

use art_core::{AdapterOptions, ProviderConfig, Result, async_trait};
use art_credentials::{Bearer, Google};
use art_http::{Endpoint, Vertex};
use art_models::Seller;
use art_providers_anthropic::AnthropicAdapter;
use art_providers_gemini::GeminiAdapter;

use super::{Cloud, Prepared, text_setting, with_embedder::WithEmbedder};
use crate::{catalog::Kind, invalid};

const PROJECT: &str = "project";
const LOCATION: &str = "location";
const DEFAULT_LOCATION: &str = "global";
const CLAUDE_SETTINGS: [&str; 2] = ["prompt_cache", "default_max_tokens"];
const GEMINI_SETTINGS: [&str; 1] = ["api_path"];

pub(super) fn kind() -> Kind {
    Kind {
        url_variables: vec!["GOOGLE_VERTEX_BASE_URL"],
        key_variables: vec!["VERTEX_API_KEY"],
        cloud: Some(Arc::new(VertexCloud(Arc::new(Google::from_env())))),
        ..Kind::new("vertex", GeminiAdapter::new)
    }
}

struct VertexCloud(Arc<Bearer>);

fn is_claude(config: &ProviderConfig) -> bool {
    config.model_id().starts_with("claude")
}

/// The config with only the settings that its adapter knows, since one table serves both.
fn for_adapter(config: &ProviderConfig) -> ProviderConfig {
    let of_other: &[&str] = if is_claude(config) { &GEMINI_SETTINGS } else { &CLAUDE_SETTINGS };
    let mut options = config.options().clone();
    options.settings.retain(|name, _| name != PROJECT && name != LOCATION && !of_other.contains(&name.as_str()));
    config.clone().with_options(options)
}

/// A call with a key of its own never takes the project of the machine's credentials.
fn project(options: &AdapterOptions) -> Result<Option<String>> {
    match text_setting(options, PROJECT)? {
        Some(project) => Ok(Some(project.into())),
        None if Endpoint::brings_credential(options) => Ok(None),
        None => Google::project(),
    }
}

fn location(options: &AdapterOptions) -> Result<&str> {
    Ok(text_setting(options, LOCATION)?.unwrap_or(DEFAULT_LOCATION))
}

#[async_trait]
impl Cloud for VertexCloud {
    fn setting_variables(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[
            (PROJECT, &["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"]),
            (LOCATION, &["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"]),
        ]
    }

    async fn prepare(&self, config: &ProviderConfig, uses_machine: bool) -> Result<Prepared> {
        let named = |error: art_core::Error| error.map_message(|why| format!("{}: {why}", config.provider_name()));
        let project = project(config.options()).map_err(named)?;
        if project.is_none() && (uses_machine || is_claude(config)) {
            return Err(named(invalid("there is no project; set GOOGLE_CLOUD_PROJECT")));
        }
        let mut vertex = Vertex::new(project.as_deref(), location(config.options())?).map_err(named)?;
        if uses_machine {
            vertex = vertex.with_signer(self.0.clone());
        }
        let fitted = for_adapter(config);
        if is_claude(config) {
            return Ok((Box::new(move |config: &ProviderConfig| AnthropicAdapter::on_vertex(config, &vertex)), fitted));
        }
        let chat = GeminiAdapter::on_vertex;
        let embedder = GeminiAdapter::embedder_on_vertex;
        Ok((Box::new(WithEmbedder { shared: vertex, chat, embedder }), fitted))
    }

    fn facts(&self, config: &ProviderConfig) -> Prepared {
        if is_claude(config) {
            (Box::new(AnthropicAdapter::new), for_adapter(config))
        } else {
            (Box::new(GeminiAdapter::new), for_adapter(config))
        }
    }

    fn seller(&self) -> Seller {
        Seller::Vertex
    }

    async fn place(&self, options: &AdapterOptions) -> Result<String> {
        match project(options)? {
            Some(project) => Ok(format!("project {project}, location {}", location(options)?)),
            None if Endpoint::brings_credential(options) => Ok("no project, so Gemini alone".into()),
            None => Err(invalid("set GOOGLE_CLOUD_PROJECT")),
        }
    }

    fn credential_source(&self) -> Result<String, &'static str> {
        let advice = "run `gcloud auth application-default login`, unless this machine has a service account";
        Google::source().ok_or(advice)
    }
}
