//! Takes a model out of the server's memory.

use std::time::Duration;

use art_core::{Error, ErrorKind, Result};
use art_http::{Endpoint, parse, to_json};
use serde::Deserialize;
use serde_json::json;

const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
struct Running {
    models: Option<Vec<Loaded>>,
}

#[derive(Deserialize)]
struct Loaded {
    name: Option<String>,
    model: Option<String>,
}

/// Asks for the unload, and waits until `running` no longer lists the model: the answer comes before it has left.
pub(crate) async fn unload(chat: &Endpoint, running: &Endpoint, model: &str, limit: Duration) -> Result<()> {
    let leave = async {
        match chat.post(to_json(&json!({ "model": model, "messages": [], "keep_alive": 0, "stream": false }))?).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            // The list tells a server that is gone from a connection that broke.
            Err(error) if error.kind() != ErrorKind::Connection => return Err(error),
            _ => {}
        }
        while is_loaded(running, model).await? {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    };
    tokio::time::timeout(limit, leave).await.unwrap_or_else(|_| {
        let advice = "another program may be using it; see `ollama ps`";
        Err(Error::new(ErrorKind::Timeout, format!("Ollama has not unloaded {model} after {limit:?}: {advice}")))
    })
}

async fn is_loaded(running: &Endpoint, model: &str) -> Result<bool> {
    let list: Running = match running.get().await {
        Err(error) if error.kind() == ErrorKind::Connection => return Ok(false),
        other => parse(&other?)?,
    };
    let mut names = list.models.into_iter().flatten().flat_map(|loaded| [loaded.name, loaded.model]).flatten();
    Ok(names.any(|name| shortest_name(&name) == shortest_name(model)))
}

fn shortest_name(name: &str) -> String {
    let name = name.to_lowercase();
    name.trim_start_matches("registry.ollama.ai/").trim_start_matches("library/").trim_end_matches(":latest").into()
}
