//! rmcp's OAuth client, on ART's HTTP client.

use std::{net::IpAddr, sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Result};
use reqwest::Url;
use rmcp::transport::{
    AuthError, AuthorizationManager, InMemoryCredentialStore, OAuthAddressPolicy, OAuthHttpClient,
    OAuthHttpClientError, OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
    auth::AuthorizationMetadataResolution,
};

use super::OAuth;
use crate::{
    failure::{Failure, root_cause},
    http::{bounded_body, within_origin},
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The authorisation server of one MCP server.
pub(super) struct Authority {
    pub(super) manager: AuthorizationManager,
    /// Where the manager takes its tokens from and leaves new ones.
    pub(super) credentials: InMemoryCredentialStore,
    pub(super) found: AuthorizationMetadataResolution,
}

impl Authority {
    pub(super) async fn discover(oauth: &OAuth, server: &Url, challenge: Option<&str>) -> Result<Self> {
        let requests = Arc::new(Requests { server: server.clone() });
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(server.clone(), requests).await.map_err(explain)?;
        if let Some(issuer) = &oauth.issuer {
            manager.set_expected_issuer(issuer).map_err(explain)?;
        }
        let credentials = InMemoryCredentialStore::new();
        manager.set_credential_store(credentials.clone());
        let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(explain)?;
        manager.set_metadata(found.metadata.clone());
        Ok(Self { manager, credentials, found })
    }
}

pub(super) fn explain(error: AuthError) -> Error {
    match &error {
        AuthError::DiscoveryRequestFailed { .. } => {
            Error::new(ErrorKind::Connection, format!("its OAuth metadata {}", root_cause(&error)))
        }
        _ => Error::new(ErrorKind::Auth, error.to_string()),
    }
}

/// The MCP server names these addresses. One out on the network must not send us, or a browser, to this machine, nor
/// have a secret sent in the clear. A name that merely resolves to this machine has no certificate for it.
pub(super) fn may_visit(server: &Url, url: &Url) -> bool {
    let is_safe_scheme = url.scheme() == "https" || url.scheme() == "http" && server.scheme() == "http";
    let policy = OAuthAddressPolicy::new(server).allowing_private_addresses();
    is_safe_scheme && policy.allows_url(url) && (is_this_machine(server) || !is_this_machine(url))
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    host == "localhost" || host.ends_with(".localhost") || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

struct Requests {
    server: Url,
}

impl Requests {
    async fn send(&self, request: OAuthHttpRequest) -> Result<http::Response<Vec<u8>>, OAuthHttpClientError> {
        let follows_redirects = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
        let request = reqwest::Request::try_from(request.request)?;
        let url = request.url().clone();
        if !may_visit(&self.server, &url) {
            return Err(format!("is at {}, which is not a safe address", url.origin().ascii_serialization()).into());
        }
        let client = art_http::shared::client(url.as_str(), |builder| {
            let builder = builder.timeout(TIMEOUT);
            if follows_redirects { builder.redirect(within_origin(&url)) } else { builder }
        })?;
        let response = client.execute(request).await.map_err(|it| Failure::unreachable(&url, &it.without_url()))?;
        let mut copy = http::Response::new(Vec::new());
        *copy.status_mut() = response.status();
        *copy.headers_mut() = response.headers().clone();
        // Discovery probes the MCP endpoint, which may answer with a stream that never ends.
        if !response.headers().get("content-type").is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream")) {
            *copy.body_mut() = bounded_body(response).await?;
        }
        Ok(copy)
    }
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(self.send(request))
    }
}

#[test]
fn a_server_cannot_name_an_address_less_safe_than_its_own() {
    let allows = |server: &str, url: &str| may_visit(&server.parse().unwrap(), &url.parse().unwrap());
    assert!(allows("https://mcp.example", "https://login.example/token"));
    assert!(allows("http://127.0.0.1:1", "http://localhost:2/token"));
    for url in ["http://login.example", "https://localhost", "https://127.0.0.1", "https://[::1]", "file:///a"] {
        assert!(!allows("https://mcp.example", url), "{url}");
    }
}
