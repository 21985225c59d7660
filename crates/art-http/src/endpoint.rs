//! One URL of a provider, ready to be called.

use std::{fmt, sync::Arc};

use art_core::{AdapterOptions, CallOptions, Error, ErrorKind, EventKind, EventStream, ProviderConfig, Result};
use bytes::Bytes;
use reqwest::{
    Method,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT},
};

use crate::{
    Decoder, JsonBody, Signer, Unsigned,
    decode::{Framing, MOST_WHOLE_BYTES, Reader, too_large, utf8},
    failure::{ErrorLabel, KEY_ADVICE, RefusalKind, USUAL_KINDS},
    net::{ART_USER_AGENT, Incoming, Outgoing, Target, Timeouts, UNCOMPRESSED, header_pair},
    stream::Events,
};

/// A URL with its headers and timeouts, checked once when an adapter is built.
///
/// Its errors name the provider and never show the key, a configured header's value or the URL's credentials. It
/// follows a redirect only within its own host.
#[derive(Clone)]
pub struct Endpoint {
    config: ProviderConfig,
    target: Target,
    headers: HeaderMap,
    framing: Framing,
    timeouts: Timeouts,
    label: Arc<ErrorLabel>,
    signer: Option<Arc<dyn Signer>>,
}

/// A response with a success status.
struct Accepted {
    headers: HeaderMap,
    incoming: Incoming,
    label: Arc<ErrorLabel>,
}

impl Endpoint {
    /// `path`, which may have a query, under the config's base URL or else `default_base_url`. It has the config's
    /// headers and timeouts, expects server-sent events, and sends no key until it is told how.
    pub fn new(config: &ProviderConfig, default_base_url: &str, path: &str) -> Result<Self> {
        let options = config.options();
        let named = |error: Error| error.map_message(|message| format!("{}: {message}", config.provider_name()));
        let base = Target::parse(options.base_url.as_deref().unwrap_or(default_base_url)).map_err(named)?;
        let mut redactor = base.redactor();
        redactor.hide(api_key(options).unwrap_or_default());
        options.headers.values().for_each(|value| redactor.hide_header(value.expose()));
        Ok(Self {
            config: config.clone(),
            headers: base_headers(options, &base).map_err(named)?,
            target: base.join(path),
            framing: Framing::Sse,
            timeouts: Timeouts::new(options.idle_timeout, options.output_timeout),
            label: Arc::new(ErrorLabel { provider: config.provider_name().into(), redactor }),
            signer: None,
        })
    }

    /// Fails with an [`Auth`](ErrorKind::Auth) error unless there is a key, a header that carries one, or a signer.
    /// `variable` is where users usually keep the key; it is named in the advice and never read.
    pub fn requiring_key(self, variable: &str) -> Result<Self> {
        let options = self.config.options();
        if api_key(options).is_some() || has_key_header(options) || self.signer.is_some() {
            return Ok(self);
        }
        let message = format!("there is no API key; set {variable}, or give the key in the provider's options");
        Err(self.label.apply(Error::new(ErrorKind::Auth, message)))
    }

    /// Sends the config's key, if it has one, as a bearer token.
    pub fn with_bearer_key(self) -> Result<Self> {
        match api_key(self.config.options()).map(|key| format!("Bearer {key}")) {
            Some(value) => self.with_header("authorization", &value),
            None => Ok(self),
        }
    }

    /// Sends the config's key, if it has one, in the header `name`.
    pub fn with_key_header(self, name: &str) -> Result<Self> {
        match api_key(self.config.options()).map(String::from) {
            Some(key) => self.with_header(name, &key),
            None => Ok(self),
        }
    }

    /// For a cloud that takes both: sends an access token of Google or Entra as a bearer token, and any other key in
    /// the header `name`.
    #[doc(hidden)]
    pub fn with_key_or_token(self, name: &str) -> Result<Self> {
        let is_token =
            api_key(self.config.options()).is_some_and(|key| key.starts_with("ya29.") || key.starts_with("eyJ"));
        if is_token { self.with_bearer_key() } else { self.with_key_header(name) }
    }

    /// Has `signer` authorise each request, unless the config has a key, even a blank one, or a header that carries
    /// one. A request whose credential has gone stale is sent once more with a new one.
    pub fn with_signer(self, signer: Option<Arc<dyn Signer>>) -> Self {
        Self { signer: signer.filter(|_| !Self::brings_credential(self.config.options())), ..self }
    }

    /// Whether the options have a key, or a header that carries one. A blank key counts, so that whoever meant to use
    /// their own is never served on a signer's account.
    #[doc(hidden)]
    pub fn brings_credential(options: &AdapterOptions) -> bool {
        options.api_key.is_some() || has_key_header(options)
    }

    /// Adds a header of the wire, unless the config sets one of that name.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        let (name, value) = header_pair(name, value).map_err(|error| self.label.apply(error))?;
        if !self.config.options().headers.keys().any(|set| set.eq_ignore_ascii_case(name.as_str())) {
            self.headers.insert(name, value);
            // Cloning drops the map's spare room, which adds up: a pool holds an endpoint for each call under way.
            self.headers = self.headers.clone();
        }
        Ok(self)
    }

    /// Expects a stream to be one JSON document a line.
    pub fn with_ndjson(self) -> Self {
        Self { framing: Framing::Ndjson, ..self }
    }

    /// Expects a stream to be in the binary framing of AWS. An exception is a frame named after its type.
    #[cfg(feature = "event-stream")]
    pub fn with_event_stream(self) -> Self {
        Self { framing: Framing::EventStream, ..self }
    }

    /// Posts `body` and reads the reply with `decoder`. The body's warnings are the first events.
    ///
    /// A failure up to the response's status is returned; a later one is an event.
    pub fn call<'a, D: Decoder>(
        &'a self,
        options: &'a CallOptions,
        body: JsonBody<'_>,
        decoder: D,
    ) -> impl Future<Output = Result<EventStream>> + Send + use<'a, D> {
        // An `async fn` would hold its arguments twice, for as long as the provider takes to answer.
        let body = body.finish();
        async move {
            let (bytes, warnings) = body?;
            let Accepted { headers, incoming, label } =
                self.send(Method::POST, Some(bytes.into()), D::refusal_kind).await?;
            let is_sse = || headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
            let framed = options.stream() || self.framing == Framing::Sse && is_sse();
            let mut reader = Reader::new(decoder, self.framing, framed);
            warnings.into_iter().for_each(|warning| reader.output().push(EventKind::warning(warning)));
            Ok(EventStream::new(options, Events::new(incoming, reader, label)))
        }
    }

    /// Gets the URL's text, for requests beside model calls, such as a list of models.
    pub async fn get(&self) -> Result<String> {
        read_text(self.send(Method::GET, None, USUAL_KINDS).await?).await
    }

    /// Posts JSON and returns the reply's text, for requests beside model calls.
    pub async fn post(&self, json: Vec<u8>) -> Result<String> {
        read_text(self.send(Method::POST, Some(json.into()), USUAL_KINDS).await?).await
    }

    /// Posts `body` and reads the reply as a `T`. A reply that holds an `error` instead is that error.
    pub async fn post_json<T: serde::de::DeserializeOwned>(&self, body: &serde_json::Value) -> Result<T> {
        let text = self.post(crate::to_json(body)?).await?;
        crate::parse(&text).map_err(|unreadable| {
            let is_report = serde_json::from_str(&text).is_ok_and(|reply: serde_json::Value| !reply["error"].is_null());
            self.label.apply(if is_report { crate::reported_error(&text) } else { unreadable })
        })
    }

    async fn send(&self, method: Method, body: Option<Bytes>, refusal_kind: RefusalKind) -> Result<Accepted> {
        let Self { target, headers, timeouts, .. } = self;
        let request = Outgoing { method, target, headers, public_headers: None, body, timeouts: *timeouts };
        match &self.signer {
            None => exchange(&request, &self.label, refusal_kind).await,
            // Boxed, so that a call with a plain key does not carry its room.
            Some(signer) => Box::pin(self.send_signed(&**signer, &request, refusal_kind)).await,
        }
    }

    async fn send_signed(
        &self,
        signer: &dyn Signer,
        request: &Outgoing<'_>,
        refusal_kind: RefusalKind,
    ) -> Result<Accepted> {
        let unsigned = Unsigned {
            method: request.method.as_str(),
            url: self.target.url().as_str(),
            headers: &self.headers,
            body: request.body.as_deref().unwrap_or_default(),
        };
        let mut is_first_try = true;
        loop {
            let signed = signer.sign(&unsigned).await.map_err(|error| self.label.apply(error))?;
            let mut headers = self.headers.clone();
            let mut label = ErrorLabel::clone(&self.label);
            signed.apply(&mut headers, &mut label.redactor).map_err(|error| self.label.apply(error))?;
            let request =
                Outgoing { method: request.method.clone(), headers: &headers, body: request.body.clone(), ..*request };
            match exchange(&request, &Arc::new(label), refusal_kind).await {
                Err(refusal) if is_first_try && signer.expire(&signed, &refusal) => is_first_try = false,
                Err(refusal) => {
                    let advice = " (check the cloud credentials, and what they are allowed to do)";
                    return Err(refusal.map_message(|message| message.replace(KEY_ADVICE, advice)));
                }
                response => return response,
            }
        }
    }
}

async fn exchange(request: &Outgoing<'_>, label: &Arc<ErrorLabel>, refusal_kind: RefusalKind) -> Result<Accepted> {
    let (head, incoming) = request.send().await.map_err(|error| label.apply(error))?;
    match head.status {
        200..300 => Ok(Accepted { headers: head.headers, incoming, label: label.clone() }),
        _ => Err(label.apply(Box::pin(incoming.into_refusal(request.target, &head, refusal_kind)).await)),
    }
}

async fn read_text(Accepted { mut incoming, label, .. }: Accepted) -> Result<String> {
    let read = async {
        let mut body = Vec::new();
        while let Some(chunk) = incoming.chunk().await? {
            if body.len() + chunk.len() > MOST_WHOLE_BYTES {
                return Err(too_large("the reply", MOST_WHOLE_BYTES));
            }
            body.extend_from_slice(&chunk);
        }
        utf8(&body).map(String::from)
    };
    read.await.map_err(|error| label.apply(error))
}

fn has_key_header(options: &AdapterOptions) -> bool {
    options.headers.keys().any(|name| name.ends_with("authorization") || name.ends_with("api-key"))
}

fn api_key(options: &AdapterOptions) -> Option<&str> {
    options.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty())
}

fn base_headers(options: &AdapterOptions, base: &Target) -> Result<HeaderMap> {
    let json = HeaderValue::from_static("application/json");
    // Without an `accept`, reqwest would add this one to each request, and grow its map to do so.
    let anything = HeaderValue::from_static("*/*");
    let mut headers = HeaderMap::from_iter([
        (CONTENT_TYPE, json),
        (USER_AGENT, ART_USER_AGENT),
        (ACCEPT, anything),
        (ACCEPT_ENCODING, UNCOMPRESSED),
    ]);
    if let Some(login) = base.basic_authorization() {
        let (name, value) = header_pair("authorization", &login)?;
        headers.insert(name, value);
    }
    for (name, value) in &options.headers {
        let (name, value) = header_pair(name, value.expose())?;
        headers.insert(name, value);
    }
    Ok(headers)
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.target.public()).finish()
    }
}
