//! A job is refused or read, calls back only an allowed host, and is shown without its key.

use art_core::ErrorKind;
use art_queue::fuzzing::{read, redacted};
use serde_json::Value;

use crate::replies::decide;

const HOST: &str = "hub.test";
/// The key of the seeds.
const KEY: &str = "sk-fuzz-0123";

pub fn envelope(job: &[u8]) {
    let (envelope, callback) = match read(job, HOST) {
        Ok(read) => read,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::InvalidRequest),
    };
    assert!(callback.is_none_or(|url| url.host_str() == Some(HOST) && url.scheme().starts_with("http")));
    decide(&envelope["payload"], "ACTION: code.search\nRESULT: totals");
    let has_key = envelope["payload"]["llm"]["api_key"] == KEY;
    let shown = redacted(envelope);
    assert!(!has_key || !shows_key(&shown), "{shown}");
    assert!(shown.to_string().len() <= 8 * job.len(), "masking made it far larger");
}

fn shows_key(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(KEY),
        Value::Array(items) => items.iter().any(shows_key),
        Value::Object(fields) => fields.values().any(shows_key),
        _ => false,
    }
}
