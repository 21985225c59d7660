//! The models that a server has in memory.

use art_core::Result;
use art_http::{Endpoint, parse};
use serde::Deserialize;

#[derive(Deserialize)]
struct Running {
    models: Option<Vec<Loaded>>,
}

#[derive(Deserialize)]
pub(crate) struct Loaded {
    name: Option<String>,
    model: Option<String>,
    pub(crate) context_length: Option<u32>,
}

/// The model's entry in the list at `running`, if it is loaded.
pub(crate) async fn find(running: &Endpoint, model: &str) -> Result<Option<Loaded>> {
    let list: Running = parse(&running.get().await?)?;
    let is_it = |loaded: &Loaded| {
        [&loaded.name, &loaded.model].into_iter().flatten().any(|name| shortest_name(name) == shortest_name(model))
    };
    Ok(list.models.into_iter().flatten().find(is_it))
}

fn shortest_name(name: &str) -> String {
    let name = name.to_lowercase();
    name.trim_start_matches("registry.ollama.ai/").trim_start_matches("library/").trim_end_matches(":latest").into()
}
