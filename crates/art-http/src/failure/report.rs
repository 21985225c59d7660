//! Reads the many shapes of error bodies.

use std::time::Duration;

use serde_json::Value;

use super::wait;

/// What an error body says.
#[derive(Default)]
pub(super) struct Report {
    /// The provider's message, or else the body.
    pub(super) words: String,
    /// Its codes and types, in lower case.
    pub(super) labels: Vec<String>,
    /// An HTTP status named in the body.
    pub(super) status: Option<u16>,
    pub(super) retry_delay: Option<Duration>,
    /// For Google's quota failures: whether waiting a minute cannot help.
    pub(super) allowance_is_spent: Option<bool>,
    /// What the model wrote, where the host itself refused its tool call.
    pub(super) failed_generation: Option<String>,
}

impl Report {
    pub(super) fn read(body: &str) -> Self {
        let body = body.trim();
        // Some servers frame a failure as an event although its status says that it failed.
        let json = body.lines().find_map(|line| line.strip_prefix("data:")).unwrap_or(body);
        let Ok(parsed) = art_core::parse_bounded_json(json) else {
            return Self { words: body.into(), ..Self::default() };
        };
        let top = parsed.get(0).unwrap_or(&parsed);
        let levels = [&top["error"], top];
        let codes = || levels.into_iter().flat_map(|level| CODE_FIELDS.map(|field| &level[field]));
        let mut report = Self {
            words: words(levels).unwrap_or_else(|| top.to_string()),
            labels: codes().filter_map(Value::as_str).map(str::to_lowercase).collect(),
            status: codes().find_map(http_status),
            ..Self::default()
        };
        if report.labels.iter().any(|label| label == "tool_use_failed") {
            report.failed_generation =
                levels.iter().find_map(|level| level["failed_generation"].as_str()).map(Into::into);
        }
        let details = levels.into_iter().filter_map(|level| level["details"].as_array()).flatten();
        details.for_each(|detail| report.read_google_detail(detail));
        report
    }

    fn read_google_detail(&mut self, detail: &Value) {
        self.labels.extend(detail["reason"].as_str().map(str::to_lowercase));
        if let Some(delay) = detail["retryDelay"].as_str() {
            self.retry_delay = wait::seconds(delay.trim_end_matches('s'));
        }
        for violation in detail["violations"].as_array().into_iter().flatten() {
            let Some(id) = violation["quotaId"].as_str() else { continue };
            let is_spent = id.contains("PerDay") || violation["quotaValue"] == "0" || violation["quotaValue"] == 0;
            *self.allowance_is_spent.get_or_insert(false) |= is_spent;
        }
    }
}

const CODE_FIELDS: [&str; 4] = ["code", "type", "status", "status_code"];

fn words(levels: [&Value; 2]) -> Option<String> {
    let mut places =
        levels.into_iter().flat_map(|level| [level, &level["message"], &level["Message"], &level["detail"]]);
    let words = places.find_map(|place| place.as_str().filter(|words| !words.is_empty()))?;
    // A router's own message says only that the provider behind it failed.
    Some(match levels.into_iter().find_map(|level| level["metadata"]["raw"].as_str()) {
        Some(upstream) => format!("{words}: {upstream}"),
        None => words.into(),
    })
}

fn http_status(code: &Value) -> Option<u16> {
    let number = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
    u16::try_from(number).ok().filter(|status| (400..600).contains(status))
}
