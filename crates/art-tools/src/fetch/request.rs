//! The request that a model asks for, and what a redirect makes of it.

use std::collections::BTreeMap;

use art_core::masking::shapes;
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

const SET_BY_THE_CLIENT: [HeaderName; 5] =
    [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::CONNECTION, header::ACCEPT_ENCODING];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    /// The http or https URL
    url: String,
    /// GET (if left out), POST, PUT or DELETE
    method: Option<String>,
    /// Request headers
    headers: Option<BTreeMap<String, String>>,
    /// Text to send
    body_text: Option<String>,
    /// JSON to send
    body_json: Option<Value>,
    /// Seconds to wait, at most 30
    pub(super) timeout_secs: Option<u64>,
    /// How much of the reply to read
    pub(super) max_response_bytes: Option<usize>,
    /// Whether to get a web page's HTML instead of its text
    pub(super) raw: Option<bool>,
}

pub(super) struct Request {
    method: Method,
    pub(super) url: Url,
    headers: HeaderMap,
    body: Option<String>,
}

impl Request {
    pub(super) fn new(arguments: Arguments) -> Result<Self, String> {
        refuse_secrets(&arguments)?;
        let Arguments { url, method, headers, body_text, body_json, .. } = arguments;
        let url =
            Url::parse(&url).map_err(|error| format!("`{url}` is not a URL that starts with https:// ({error})."))?;
        let method = method.filter(|it| !it.is_empty()).unwrap_or_else(|| "GET".into());
        let method = [Method::GET, Method::POST, Method::PUT, Method::DELETE]
            .into_iter()
            .find(|known| known.as_str().eq_ignore_ascii_case(&method))
            .ok_or("`method` must be GET, POST, PUT or DELETE.")?;
        let mut headers = header_map(headers.unwrap_or_default())?;
        let body = match (body_text.filter(|text| !text.is_empty()), body_json) {
            (Some(_), Some(_)) => return Err("Give `body_text` or `body_json`, not both.".into()),
            (None, Some(json)) => {
                headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
                Some(json.to_string())
            }
            (text, None) => text,
        };
        Ok(Self { method, url, headers, body })
    }

    pub(super) fn build(&self, client: &Client) -> RequestBuilder {
        let request = client.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        match &self.body {
            Some(body) => request.body(body.clone()),
            None => request,
        }
    }

    /// Becomes the next hop, if `response` is a redirect that can be followed.
    pub(super) fn follow(&mut self, response: &Response) -> bool {
        let keeps_method = match response.status() {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => true,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method != Method::POST,
            StatusCode::SEE_OTHER => false,
            _ => return false,
        };
        let location = response.headers().get(header::LOCATION).map(|it| String::from_utf8_lossy(it.as_bytes()));
        let Some(next) = location.and_then(|location| self.url.join(&location).ok()) else { return false };
        if next.origin() != self.url.origin() {
            // What was approved for one site is not sent to another; the model sees the redirect instead.
            if keeps_method && (self.method != Method::GET || self.body.is_some()) {
                return false;
            }
            self.headers.clear();
        }
        if !keeps_method {
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(header::CONTENT_TYPE);
        }
        self.url = next;
        true
    }

    pub(super) fn describe(&self) -> String {
        let header =
            |(name, value): (_, &HeaderValue)| format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes()));
        let headers: String = self.headers.iter().map(header).collect();
        let body = self.body.as_ref().map(|body| format!("\n\n{body}")).unwrap_or_default();
        format!("{} {}{headers}{body}", self.method, self.url)
    }
}

fn refuse_secrets(Arguments { url, headers, body_text, body_json, .. }: &Arguments) -> Result<(), String> {
    let plain = headers.iter().flatten().flat_map(|(name, value)| [name, value]).chain([url]).chain(body_text);
    let in_either_spelling = |text: &String| {
        let mut decoded = url::form_urlencoded::parse(text.as_bytes()).flat_map(|(name, value)| [name, value]);
        shapes::in_text(text).or_else(|| decoded.find_map(|part| shapes::in_text(&part)))
    };
    match plain.filter_map(in_either_spelling).chain(body_json.as_ref().and_then(shapes::in_json)).next() {
        Some(kind) => Err(format!("The request holds what looks like {kind}, so it was not sent.")),
        None => Ok(()),
    }
}

fn header_map(headers: BTreeMap<String, String>) -> Result<HeaderMap, String> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let refused = || format!("The header `{name}` cannot be sent. Leave it out.");
        let key =
            HeaderName::try_from(&name).ok().filter(|key| !SET_BY_THE_CLIENT.contains(key)).ok_or_else(refused)?;
        map.try_append(key, HeaderValue::try_from(value).map_err(|_| refused())?).map_err(|_| refused())?;
    }
    Ok(map)
}
