//! Bedrock's own names and wordings for failures.

use art_core::{Error, ErrorKind};
use art_http::reported_error;

const DAILY_QUOTA: &str = "tokens per day";

/// The kind of a refusal, where its status would mislead.
pub(crate) fn refusal_kind(status: u16, body: &str) -> Option<ErrorKind> {
    match status {
        400 if body.contains("model identifier is invalid") => Some(ErrorKind::NotFound),
        // The model itself failed.
        424 => Some(ErrorKind::Server),
        429 if body.contains(DAILY_QUOTA) => Some(ErrorKind::Quota),
        _ => None,
    }
}

/// The error of an exception in a stream. `name` is its type, such as `throttlingException`.
pub(crate) fn exception(name: &str, json: &str) -> Error {
    let error = reported_error(json);
    let kind = match name.to_ascii_lowercase().trim_end_matches("exception") {
        "throttling" if json.contains(DAILY_QUOTA) => ErrorKind::Quota,
        "throttling" | "modelnotready" => ErrorKind::RateLimited,
        "serviceunavailable" => ErrorKind::Overloaded,
        "modeltimeout" => ErrorKind::Timeout,
        "accessdenied" => ErrorKind::Auth,
        "validation" if error.kind() != ErrorKind::ContextOverflow => ErrorKind::InvalidRequest,
        _ => error.kind(),
    };
    Error::new(kind, format!("{} [{name}]", error.message()))
}

pub(crate) fn unreadable(why: &str) -> Error {
    Error::new(ErrorKind::Protocol, format!("the reply cannot be read: {why}"))
}
