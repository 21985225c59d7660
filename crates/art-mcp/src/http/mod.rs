//! The streamable HTTP transport. rmcp keeps the protocol's state, and the requests are made here.

mod reply;

use std::{collections::HashMap, sync::Arc};

use art_core::{ErrorKind, Result, Secret};
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE},
    redirect::Policy,
};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        StreamableHttpClientTransport,
        common::{
            client_side_sse::BoxedSseResponse,
            http_header::{HEADER_LAST_EVENT_ID, HEADER_SESSION_ID},
        },
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};
use serde_json::json;

use self::reply::Reply;
#[cfg(feature = "oauth")]
pub(crate) use self::reply::bounded_body;
use crate::{McpServer, Refusal, TokenSource, failure::Failure};

const MAX_REDIRECTS: usize = 5;
const MAX_OPEN_REQUESTS: usize = 256;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<Failure>>;

pub(crate) fn transport(server: &McpServer, url: &str) -> Result<StreamableHttpClientTransport<Requests>> {
    let url = parse_url(server, url)?;
    let headers = headers(server)?;
    let tokens = server.tokens.clone().filter(|_| !headers.contains_key(AUTHORIZATION));
    let client = art_http::shared::client(url.as_str(), |builder| {
        builder.default_headers(headers.clone()).redirect(within_origin(&url))
    });
    let client = client.map_err(|error| server.error(error.kind(), format!("has no HTTP client: {error}")))?;
    // A new session is started by the link, which also lists the tools again.
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .reinit_on_expired_session(false)
        .max_concurrent_requests(MAX_OPEN_REQUESTS);
    Ok(StreamableHttpClientTransport::with_client(Requests { client, url, tokens }, config))
}

pub(crate) fn parse_url(server: &McpServer, url: &str) -> Result<Url> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| server.error(ErrorKind::InvalidConfig, "needs a URL that starts with http:// or https://"))
}

/// Another site must not get the headers.
pub(crate) fn within_origin(url: &Url) -> Policy {
    let origin = url.origin();
    Policy::custom(move |hop| {
        if hop.url().origin() == origin && hop.previous().len() <= MAX_REDIRECTS { hop.follow() } else { hop.stop() }
    })
}

fn headers(server: &McpServer) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &server.headers {
        let invalid = || server.error(ErrorKind::InvalidConfig, format!("has a header `{name}` that cannot be sent"));
        let mut value = HeaderValue::from_str(value.expose().trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        headers.try_insert(HeaderName::try_from(name).map_err(|_| invalid())?, value).map_err(|_| invalid())?;
    }
    Ok(headers)
}

#[derive(Clone)]
pub(crate) struct Requests {
    client: Client,
    url: Url,
    tokens: Option<Arc<dyn TokenSource>>,
}

impl Requests {
    fn request(&self, method: Method, session: Option<&str>, headers: &Headers) -> RequestBuilder {
        let mut request = self.client.request(method, self.url.clone());
        request = request.header(ACCEPT, "application/json, text/event-stream");
        request = request.headers(headers.clone().into_iter().collect());
        if let Some(session) = session {
            request = request.header(HEADER_SESSION_ID, session);
        }
        request
    }

    /// A request whose token is refused has had no effect, so it is sent once more if there is another token.
    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Reply, Failure> {
        let no_token = |error: art_core::Error| Failure::new(error.kind(), format!("cannot be used: {error}"));
        let mut token = match &self.tokens {
            Some(tokens) => tokens.token().await.map_err(no_token)?,
            None => None,
        };
        let mut response = self.send_with(request(), token.as_ref()).await?;
        if let Some(tokens) = &self.tokens
            && let Some(refusal) = refusal(&response, &token)
            && let Some(other) = tokens.replace(&refusal).await.map_err(no_token)?
        {
            response = self.send_with(request(), Some(&other)).await?;
            token = Some(other);
        }
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let advice = if token.is_some() { "it needs another login or token" } else { "check its headers" };
                Err(Failure::new(ErrorKind::Auth, format!("refused the credentials; {advice}")))
            }
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                let error = art_http::shared::proxy_wants_login(self.url.as_str());
                Err(Failure::new(error.kind(), format!("could not be reached: {error}")))
            }
            _ => Ok(Reply { response, token }),
        }
    }

    async fn send_with(&self, mut request: RequestBuilder, token: Option<&Secret>) -> Result<Response, Failure> {
        if let Some(token) = token {
            request = request.bearer_auth(token.expose().trim());
        }
        request.send().await.map_err(|error| Failure::unreachable(&self.url, &error.without_url()))
    }
}

fn refusal(response: &Response, token: &Option<Secret>) -> Option<Refusal> {
    let status @ (401 | 403) = response.status().as_u16() else { return None };
    let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let challenge = Some(challenges.collect::<Vec<_>>().join(", ")).filter(|challenge| !challenge.is_empty());
    Some(Refusal { status, token: token.clone(), challenge })
}

impl StreamableHttpClient for Requests {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let message = json!(message);
        let request = || {
            let request = self.request(Method::POST, session.as_deref(), &headers);
            request.header(CONTENT_TYPE, "application/json").body(message.to_string())
        };
        let reply = self.send(request).await.map_err(StreamableHttpError::Client)?;
        reply.answer_to(&message, session.is_some()).await
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        let request = || {
            let request = self.request(Method::GET, session.as_deref(), &headers);
            match &last_event {
                Some(id) => request.header(HEADER_LAST_EVENT_ID, id),
                None => request,
            }
        };
        self.send(request).await.map_err(StreamableHttpError::Client)?.stream()
    }

    async fn delete_session(&self, _: Arc<str>, session: Arc<str>, _: Option<String>, headers: Headers) -> Outcome<()> {
        let reply = self.send(|| self.request(Method::DELETE, Some(&session), &headers)).await;
        reply.map(drop).map_err(StreamableHttpError::Client)
    }
}
