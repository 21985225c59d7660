//! Turns what a provider says about a failure into an [`Error`].

mod generation;
mod kind;
mod redact;
mod report;
mod wait;

use art_core::{Error, ErrorKind};
use generation::FailedGeneration;
pub use generation::failed_generation;
pub(crate) use redact::{ErrorLabel, Redactor};
use report::Report;
use reqwest::header::HeaderMap;

/// How much of a failure's body is looked at.
pub(crate) const MOST_ERROR_BYTES: usize = 256 << 10;

pub(crate) const KEY_ADVICE: &str = " (check the API key)";

/// A wire's [`refusal_kind`](crate::Decoder::refusal_kind).
pub(crate) type RefusalKind = fn(u16, &str) -> Option<ErrorKind>;
/// Leaves every failure to the common rules.
pub(crate) const USUAL_KINDS: RefusalKind = |_, _| None;

/// The error that a provider reported inside a successful response, classified as an HTTP failure's body would be.
///
/// `json` is the whole event or the value of its `error` field.
///
/// ```
/// let error = art_http::reported_error(r#"{"error": {"type": "overloaded_error", "message": "Overloaded"}}"#);
/// assert_eq!((error.kind(), error.status()), (art_core::ErrorKind::Overloaded, None));
/// ```
pub fn reported_error(json: &str) -> Error {
    let report = Report::read(excerpt(json));
    error_with_advice(&report, kind::classify(&report, report.status), "the reply failed")
}

/// The error of a response with a failure status.
pub(crate) fn refusal(status: u16, headers: &HeaderMap, body: &str, refusal_kind: RefusalKind) -> Error {
    let report = Report::read(body);
    let kind = refusal_kind(status, body).unwrap_or_else(|| kind::classify(&report, Some(status)));
    let mut error = error_with_advice(&report, kind, &format!("HTTP {status}")).with_status(status);
    if let Some(wait) = wait::from_headers(headers, std::time::SystemTime::now()) {
        error = error.with_retry_after(wait);
    }
    match headers.get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"true") => error.with_transient(true),
        Some(b"false") => error.with_transient(false),
        _ => error,
    }
}

fn error_with_advice(report: &Report, kind: ErrorKind, lead: &str) -> Error {
    let advice = match kind {
        ErrorKind::Auth => KEY_ADVICE,
        ErrorKind::Quota => " (check the account's credit and limits)",
        ErrorKind::NotFound => " (check the model's name and the base URL)",
        ErrorKind::ContextOverflow | ErrorKind::TooLarge => " (send less, or use another model)",
        _ => "",
    };
    let words = if report.words.is_empty() { "no reason was given" } else { &report.words };
    let mut error = Error::new(kind, format!("{lead}: {words}{advice}"));
    if let Some(text) = &report.failed_generation {
        error = error.with_source(FailedGeneration(text.clone()));
    }
    if let Some(delay) = report.retry_delay {
        error = error.with_retry_after(delay);
    }
    error
}

/// As much of `text` as an error may carry until the [`Redactor`] shortens it.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(MOST_ERROR_BYTES)]
}

/// What lies under an error of the HTTP client, whose own text says little.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    let mut cause = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}
