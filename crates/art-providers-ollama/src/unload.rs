//! Takes a model out of the server's memory.

use std::time::Duration;

use art_core::{Error, ErrorKind, Result};
use art_http::{Endpoint, to_json};
use serde_json::json;

use crate::running;

const LOOK_EVERY: Duration = Duration::from_millis(50);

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
    match running::find(running, model).await {
        Err(error) if error.kind() == ErrorKind::Connection => Ok(false),
        listed => Ok(listed?.is_some()),
    }
}
