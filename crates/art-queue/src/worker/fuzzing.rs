//! Lets xtask/fuzz read a job without Redis. Nothing is sent anywhere.

use art_agent::RunSettings;
use art_core::Result;
use serde_json::Value;
use url::Url;

use super::{envelope::read_envelope, models::Models, notify::Notifier, request::RunRequest};
use crate::redact;

/// Checks a job as a worker with one callback host does, and gives its envelope and its callback.
pub fn read(job: &[u8], callback_host: &str) -> Result<(Value, Option<Url>)> {
    let envelope = read_envelope(job)?;
    let callback = Notifier::new(Some(vec![callback_host.into()]), None)?.callback_of(&envelope)?;
    Models::default().choose(&envelope["payload"]["llm"])?;
    if envelope["thread_id"].is_string() {
        RunRequest::read(&envelope["payload"])?.settings(RunSettings::default())?;
    }
    Ok((envelope, callback))
}

/// A job as it is shown.
pub fn redacted(mut envelope: Value) -> Value {
    let keys = redact::take_keys(&mut envelope);
    redact::scrub(&mut envelope, &keys);
    envelope
}
