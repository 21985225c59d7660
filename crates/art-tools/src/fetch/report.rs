//! A response as the model is shown it.

use encoding_rs::{Encoding, UTF_8};
use reqwest::{Response, header};
use serde_json::{Map, Value, json};

use super::guard::root_cause;
use crate::sanitise::{MAX_OUTPUT_BYTES, excerpt};

const MAX_HEADERS: usize = 50;
const MAX_HEADER_BYTES: usize = 300;
const MAX_URL_BYTES: usize = 2_000;

pub(super) async fn report(mut response: Response, most: usize, mut warnings: Vec<&str>) -> Result<Value, String> {
    let mut body = Vec::new();
    while body.len() <= most
        && let Some(chunk) = response.chunk().await.map_err(|it| format!("The reply broke off: {}", root_cause(&it)))?
    {
        body.extend_from_slice(&chunk);
    }
    let is_cut = body.len() > most;
    body.truncate(most);
    let mut text = encoding(&response).decode(&body).0.into_owned();
    if text.contains('\0') {
        text.clear();
        warnings.push("The body is not text and is not shown.");
    } else if is_cut && text.ends_with(char::REPLACEMENT_CHARACTER) {
        text.pop();
    }
    let mut report = json!({
        "url": excerpt(response.url().as_str(), MAX_URL_BYTES),
        "status": response.status().as_u16(),
        "headers": headers(&response),
        "body": "",
        "truncated": false,
        "warnings": warnings,
    });
    // The body gives way, so that the whole stays JSON and keeps its status.
    let shown = fitting(&text, MAX_OUTPUT_BYTES.saturating_sub(format!("{report:#}").len()));
    report["truncated"] = (is_cut || shown.len() < text.len()).into();
    report["body"] = shown.into();
    Ok(report)
}

fn encoding(response: &Response) -> &'static Encoding {
    let labelled = || {
        let content_type = response.headers().get(header::CONTENT_TYPE)?.to_str().ok()?.to_ascii_lowercase();
        let label = content_type.split_once("charset=")?.1.split(';').next()?;
        Encoding::for_label(label.trim_matches(['"', ' ']).as_bytes())
    };
    labelled().unwrap_or(UTF_8)
}

/// Without cookies, which are credentials.
fn headers(response: &Response) -> Map<String, Value> {
    let shown = response.headers().iter().filter(|(name, _)| *name != header::SET_COOKIE).take(MAX_HEADERS);
    let short = |bytes| excerpt(&String::from_utf8_lossy(bytes), MAX_HEADER_BYTES).into_owned();
    shown.map(|(name, value)| (short(name.as_ref()), short(value.as_bytes()).into())).collect()
}

/// The start of `text` that takes at most `room` bytes as a JSON string.
fn fitting(text: &str, room: usize) -> &str {
    let mut used = 0;
    let end = text.find(|letter: char| {
        used += match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => 6,
            _ => letter.len_utf8(),
        };
        used > room
    });
    &text[..end.unwrap_or(text.len())]
}
