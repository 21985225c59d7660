//! Who may use a server.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use art_core::{Error, ErrorKind, Result, Secret};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::Next,
    response::Response,
};
use sha2::{Digest, Sha256};

use crate::respond::Failure;

const MIN_TOKEN_CHARS: usize = 16;
const COOKIE: &str = "art_hub";

/// Who may use a server. The default is anyone on this machine, and nobody else.
#[derive(Clone, Debug, Default)]
pub struct Access {
    token: Option<Secret>,
    hosts: Vec<String>,
}

impl Access {
    /// Loopback only, without a token.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks every client for this token, of at least 16 characters. Any address may then be listened on.
    ///
    /// A program sends it as `Authorization: Bearer TOKEN`; a browser is shown a form.
    pub fn with_token(self, token: impl Into<Secret>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Also answers to this host name, given without a port. `localhost` and IP addresses need not be named.
    pub fn with_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    pub(crate) fn check_listen(&self, address: SocketAddr) -> Result<()> {
        let refuse = |why: String| Err(Error::new(ErrorKind::InvalidConfig, why));
        let is_name = |name: &str| name.parse::<Authority>().is_ok_and(|authority| authority.host() == name);
        if let Some(name) = self.hosts.iter().find(|name| !is_name(name)) {
            return refuse(format!("`{name}` is not a host name; leave out the scheme and the port"));
        }
        match &self.token {
            Some(token) if token.expose().chars().count() < MIN_TOKEN_CHARS => {
                refuse(format!("the token is too easy to guess; use at least {MIN_TOKEN_CHARS} characters"))
            }
            None if !address.ip().to_canonical().is_loopback() => {
                refuse(format!("other machines can reach {address}, so it needs a token; or listen on 127.0.0.1"))
            }
            _ => Ok(()),
        }
    }

    /// The `Set-Cookie` value that signs a browser in, if `offered` is the token.
    pub(crate) fn sign_in(&self, offered: &str, over_tls: bool) -> Option<String> {
        let token = self.token.as_ref().filter(|token| same_secret(offered, token.expose()))?;
        let secure = if over_tls { "; Secure" } else { "" };
        Some(format!("{COOKIE}={}; Path=/; HttpOnly; SameSite=Strict{secure}", session(token)))
    }

    /// A name that we do not know may be a stranger's, pointed at this machine to make their page our origin.
    fn knows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if host.contains('@') => false,
            _ if self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name)) => true,
            Ok(address) => address.to_canonical().is_loopback() || self.token.is_some(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        }
    }

    fn is_signed_in(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let bearer = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies = cookies.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        bearer.is_some_and(|(_, offered)| same_secret(offered.trim(), token.expose()))
            || cookies.any(|(name, offered)| name == COOKIE && same_secret(offered, &session(token)))
    }
}

/// Refuses a request for an unknown host, from another site's page, or without the token.
pub(crate) async fn guard(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    let host = text(headers, "host").unwrap_or_default();
    if !access.knows_host(host) {
        let why = format!("this server does not answer to the host `{host}`; use localhost, or allow that name");
        return Err(Failure::new(StatusCode::FORBIDDEN, why));
    }
    if is_from_another_site(headers, host, request.method().is_safe()) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "the request came from another site's page"));
    }
    let path = request.uri().path();
    let is_public = matches!(path, "/healthz" | "/login") || path.starts_with("/assets/");
    if !is_public && !access.is_signed_in(headers) {
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`"));
    }
    Ok(next.run(request).await)
}

/// Browsers name the origin of every request that changes something. Other programs name none, and cannot be lured.
fn is_from_another_site(headers: &HeaderMap, host: &str, only_reads: bool) -> bool {
    if let Some(origin) = headers.get(header::ORIGIN) {
        let origin = origin.to_str().unwrap_or_default();
        let named = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        return !named.is_some_and(|named| named.eq_ignore_ascii_case(host));
    }
    !only_reads && text(headers, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Compares digests, so that the time taken says nothing about the secret.
fn same_secret(offered: &str, secret: &str) -> bool {
    Sha256::digest(offered) == Sha256::digest(secret)
}

/// What a browser keeps in place of the token.
fn session(token: &Secret) -> String {
    let digest = Sha256::new().chain_update("art-hub session\0").chain_update(token.expose()).finalize();
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_be_listened_on_without_a_token() {
        let with_token = Access::new().with_token("0123456789abcdef");
        for (address, is_loopback) in [
            ("127.0.0.1:80", true),
            ("[::1]:80", true),
            ("[::ffff:127.0.0.1]:80", true),
            ("0.0.0.0:80", false),
            ("[::]:80", false),
            ("192.0.2.7:80", false),
        ] {
            let address = address.parse().unwrap();
            assert_eq!(Access::new().check_listen(address).is_ok(), is_loopback, "{address}");
            assert_eq!(with_token.check_listen(address), Ok(()));
        }
    }

    #[test]
    fn a_short_token_and_a_url_for_a_host_are_refused() {
        let refusal = |access: Access| access.check_listen(([127, 0, 0, 1], 80).into()).unwrap_err().to_string();
        assert!(refusal(Access::new().with_token("")).contains("at least 16"));
        assert!(refusal(Access::new().with_host("https://hub.example")).contains("not a host name"));
        assert!(refusal(Access::new().with_host("hub.example:443")).contains("not a host name"));
    }
}
