//! Adds to an error what to do about it.

use art_core::{Error, ErrorKind};

/// Adds what to do about a request that failed.
pub(crate) fn explain_refusal(error: Error, model: &str) -> Error {
    match error.kind() {
        ErrorKind::NotFound => advise(error, &format!("to download the model, run `ollama pull {model}`")),
        ErrorKind::Connection => advise(error, "if Ollama is not running, start it with `ollama serve`"),
        _ => explain(error),
    }
}

/// Adds what to do about a failure that can come before the reply or inside it.
pub(crate) fn explain(error: Error) -> Error {
    let says = |words| error.message().contains(words);
    if error.kind() == ErrorKind::ContextOverflow {
        advise(error, "the `num_ctx` setting widens the window, up to the model's own")
    } else if says("parsing tool call") || says("XML syntax error") {
        advise(error, "the model wrote a tool call that Ollama cannot read; a larger model may do better")
    } else if says("does not support tools") {
        advise(error, "turn on `prompted_tools` for this provider, or use another model")
    } else {
        error
    }
}

fn advise(error: Error, advice: &str) -> Error {
    error.map_message(|message| format!("{message}; {advice}"))
}
