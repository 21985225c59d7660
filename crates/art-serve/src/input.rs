//! Reads what a client sends. Every refusal names its field.

use std::sync::Arc;

use art_core::{Media, MediaSource, Message, Part, Prompt, Role, Schema, ToolSpec};
use axum::extract::{FromRequest, Request};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};

use crate::{app::App, failure::Failure};

const MAX_ID_BYTES: usize = 200;
const MAX_CLIENT_TOOLS: usize = 128;
/// Of a context, a schema or an answer, which is kept as a tree and may be stored many times.
const MAX_VALUE_BYTES: usize = 256 * 1024;

/// A request's JSON body.
pub(crate) struct Input<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Input<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Failure> {
        let body = Bytes::from_request(request, app).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(app),
            status => Failure::new(status, rejection.body_text()),
        })?;
        let mut reader = serde_json::Deserializer::from_slice(&body);
        let input = serde_path_to_error::deserialize(&mut reader).map_err(|error| refusal("", error))?;
        reader.end().map_err(|error| Failure::in_field("the body", error))?;
        Ok(Self(input))
    }
}

pub(crate) fn too_large(app: &App) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {} bytes", app.max_body_bytes))
}

fn refusal(field: &str, error: serde_path_to_error::Error<serde_json::Error>) -> Failure {
    let path = match (field, error.path().to_string()) {
        ("", inner) if inner == "." => "the body".to_owned(),
        ("", inner) => inner,
        (_, inner) if inner == "." => field.to_owned(),
        (_, inner) if inner.starts_with('[') => format!("{field}{inner}"),
        (_, inner) => format!("{field}.{inner}"),
    };
    Failure::in_field(&path, error.inner())
}

/// JSON that is read only if it is needed. Clients send whole conversations, of which little is believed.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct RawJson(Box<RawValue>);

impl RawJson {
    pub(crate) fn of(value: &serde_json::Value) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a value is JSON"))
    }

    pub(crate) fn is_text(&self) -> bool {
        self.0.get().starts_with('"')
    }

    pub(crate) fn is_list(&self) -> bool {
        self.0.get().starts_with('[')
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, field: &str) -> Result<T, Failure> {
        serde_path_to_error::deserialize(&*self.0).map_err(|error| refusal(field, error))
    }

    /// As a tree, which takes many times its text's memory.
    pub(crate) fn value(&self, field: &str) -> Result<serde_json::Value, Failure> {
        if self.0.get().len() > MAX_VALUE_BYTES {
            let why = format!("{field}: it is larger than {MAX_VALUE_BYTES} bytes");
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let value = self.read(field)?;
        if depth(&value) > MAX_DEPTH {
            return Err(Failure::in_field(field, format!("it is nested deeper than {MAX_DEPTH} levels")));
        }
        Ok(value)
    }
}

/// A record adds its own levels, and has to be read back within the parser's 128.
const MAX_DEPTH: usize = 64;

fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(crate) fn check_id(field: &str, id: &str) -> Result<(), Failure> {
    if id.trim().is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        return Err(Failure::in_field(field, format!("it needs 1 to {MAX_ID_BYTES} bytes, and no control character")));
    }
    Ok(())
}

pub(crate) fn user_message(field: &str, mut parts: Vec<Part>) -> Result<Message, Failure> {
    parts.retain(|part| !matches!(part, Part::Text(text) if text.text.trim().is_empty()));
    let message = Message::new(Role::User, parts);
    match Prompt::from([message.clone()]).validate() {
        Ok(()) => Ok(message),
        Err(_) => Err(Failure::in_field(field, "the message is empty")),
    }
}

/// A file from a `data:` URL, or a picture or PDF that the provider fetches. ART itself fetches nothing.
pub(crate) fn attachment_at(field: &str, url: &str, media_type: &str, name: Option<&str>) -> Result<Part, Failure> {
    if let Some((_, data)) = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        return attachment(field, data, name);
    }
    match media_type {
        _ if !url.starts_with("https://") => Err(Failure::in_field(field, "it needs an https or a base64 data URL")),
        "application/pdf" => Ok(Part::Document(Media::from_url(media_type, url))),
        _ if media_type.starts_with("image/") => Ok(Part::Image(Media::from_url(media_type, url))),
        _ => Err(Failure::in_field(field, "only a picture or a PDF can be given by its address")),
    }
}

pub(crate) fn attachment(field: &str, base64: &str, name: Option<&str>) -> Result<Part, Failure> {
    let bytes = BASE64_STANDARD.decode(base64).map_err(|_| Failure::in_field(field, "it is not base64"))?;
    Part::from_file(name.unwrap_or("the file"), &bytes).map_err(|error| Failure::in_field(field, error.message()))
}

pub(crate) fn url_of(media: &Media) -> String {
    match &media.source {
        MediaSource::Base64(data) => format!("data:{};base64,{data}", media.media_type),
        MediaSource::Url(url) => url.clone(),
        _ => String::new(),
    }
}

/// A tool that the client runs.
#[derive(Deserialize)]
pub(crate) struct ClientTool {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
    description: String,
    #[serde(alias = "inputSchema")]
    parameters: Option<RawJson>,
}

pub(crate) fn client_tools(tools: Vec<ClientTool>) -> Result<Vec<ToolSpec>, Failure> {
    if tools.len() > MAX_CLIENT_TOOLS {
        return Err(Failure::in_field("tools", format!("there are more than {MAX_CLIENT_TOOLS}")));
    }
    let spec = |(index, tool): (usize, ClientTool)| {
        check_id(&format!("tools[{index}].name"), &tool.name)?;
        let field = format!("tools[{index}].parameters");
        let parameters = match tool.parameters {
            Some(given) => given.value(&field)?,
            None => json!({"type": "object"}),
        };
        Schema::compile(parameters.clone()).map_err(|error| Failure::in_field(&field, error.message()))?;
        Ok(ToolSpec::new(tool.name, tool.description, parameters))
    };
    tools.into_iter().enumerate().map(spec).collect()
}
