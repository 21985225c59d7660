//! A response as the model is shown it.

use mime::Mime;
use reqwest::{Response, header};
use serde_json::{Map, Value, json};

use super::{decode::decode, guard::root_cause, page};
use crate::sanitise::{MAX_OUTPUT_BYTES, excerpt};

const MAX_HEADERS: usize = 50;
const MAX_HEADER_BYTES: usize = 300;
const MAX_URL_BYTES: usize = 2_000;
/// Most of a page is markup and scripts, so more of it is read than is shown.
const MAX_PAGE_BYTES: usize = 2 << 20;

/// What the model wants of a body.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) bytes: usize,
    pub(super) is_raw: bool,
}

struct Body {
    text: String,
    is_cut: bool,
    warning: Option<&'static str>,
}

impl Body {
    /// `renders` says that `text` is HTML, of which the model wants the words.
    fn of(text: String, is_cut: bool, renders: bool) -> Self {
        let (text, warning) = if renders {
            match page::readable(&text) {
                Some(words) => (words, None),
                None => (text, Some("The page is nested too deeply to read, so this is its HTML.")),
            }
        } else if text.contains('\0') {
            (String::new(), Some("The body is not text and is not shown."))
        } else {
            (text, None)
        };
        Self { text, is_cut, warning }
    }
}

pub(super) async fn report(mut response: Response, wanted: Wanted, mut warnings: Vec<&str>) -> Result<Value, String> {
    let body = read_body(&mut response, wanted).await?;
    warnings.extend(body.warning);
    let mut report = json!({
        "url": excerpt(response.url().as_str(), MAX_URL_BYTES),
        "status": response.status().as_u16(),
        "headers": headers(&response),
        "body": "",
        "truncated": false,
        "warnings": warnings,
    });
    // The body gives way, so that the whole stays JSON and keeps its status.
    let text = &body.text[..body.text.floor_char_boundary(wanted.bytes)];
    let shown = fitting(text, MAX_OUTPUT_BYTES.saturating_sub(format!("{report:#}").len()));
    report["truncated"] = (body.is_cut || shown.len() < body.text.len()).into();
    report["body"] = shown.into();
    Ok(report)
}

async fn read_body(response: &mut Response, wanted: Wanted) -> Result<Body, String> {
    let content_type = response.headers().get(header::CONTENT_TYPE);
    let media_type = content_type.and_then(|value| value.to_str().ok()?.parse::<Mime>().ok());
    let is_page =
        media_type.as_ref().is_some_and(|it| matches!(it.essence_str(), "text/html" | "application/xhtml+xml"));
    let wants_text = is_page && !wanted.is_raw;
    let most = if wants_text { MAX_PAGE_BYTES } else { wanted.bytes };
    let mut bytes = Vec::new();
    while bytes.len() <= most
        && let Some(chunk) = response.chunk().await.map_err(|it| format!("The reply broke off: {}", root_cause(&it)))?
    {
        bytes.extend_from_slice(&chunk);
    }
    let is_cut = bytes.len() > most;
    bytes.truncate(most);
    let to_text = move || {
        let charset = media_type.as_ref().and_then(|it| it.get_param(mime::CHARSET));
        let text = decode(&bytes, charset.map(|name| name.as_str()), is_page, is_cut);
        Body::of(text, is_cut, wants_text)
    };
    tokio::task::spawn_blocking(to_text).await.map_err(|error| format!("The reply could not be read: {error}"))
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
