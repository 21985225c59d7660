//! Who may use a server.

use std::net::{IpAddr, SocketAddr};

use art_core::{Error, ErrorKind, Result, Secret};
use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Uri, header, uri::Authority},
};
use sha2::{Digest, Sha256};

const MIN_TOKEN_CHARS: usize = 16;

/// By default anyone on this machine, and nobody else.
#[derive(Clone, Debug)]
pub struct Access {
    /// Which server it is. It names the cookie.
    server: &'static str,
    pub token: Option<Secret>,
    /// Whether the server knows its users in a way of its own, which then does for a token.
    pub identifies_users: bool,
    /// Host names besides `localhost`.
    pub hosts: Vec<String>,
    /// Other sites whose pages may send requests.
    pub origins: Vec<String>,
}

impl Access {
    pub fn new(server: &'static str) -> Self {
        Self { server, token: None, identifies_users: false, hosts: Vec::new(), origins: Vec::new() }
    }

    pub fn check(&self) -> Result<()> {
        let is_name = |name: &str| name.parse::<Authority>().is_ok_and(|authority| authority.host() == name);
        if let Some(name) = self.hosts.iter().find(|name| !is_name(name)) {
            return refuse(format!("`{name}` is not a host name; leave out the scheme and the port"));
        }
        if let Some(origin) = self.origins.iter().find(|origin| !is_origin(origin)) {
            return refuse(format!(
                "`{origin}` is not an origin; write it as https://app.example or http://localhost:3000"
            ));
        }
        if self.token.as_ref().is_some_and(|token| token.expose().chars().count() < MIN_TOKEN_CHARS) {
            return refuse(format!("the token is too easy to guess; use at least {MIN_TOKEN_CHARS} characters"));
        }
        Ok(())
    }

    pub(crate) fn check_listen(&self, address: SocketAddr) -> Result<()> {
        self.check()?;
        if !self.admits_other_machines() && !address.ip().to_canonical().is_loopback() {
            return refuse(format!("other machines can reach {address}, so it needs a token; or listen on 127.0.0.1"));
        }
        Ok(())
    }

    fn admits_other_machines(&self) -> bool {
        self.token.is_some() || self.identifies_users
    }

    /// Says why a request for an unknown host, or from another site's page, is refused.
    pub fn check_site(&self, request: &Request) -> Result<(), String> {
        let headers = request.headers();
        // HTTP/2 has no Host header.
        let host = text(headers, "host").or(request.uri().authority().map(Authority::as_str)).unwrap_or_default();
        if !self.knows_host(host) {
            return Err(format!("this server does not answer to the host `{host}`; use localhost, or allow that name"));
        }
        if self.named_origin(headers).is_none() && is_from_another_site(headers, host, request.method().is_safe()) {
            return Err("the request came from another site's page".into());
        }
        Ok(())
    }

    /// The request's origin, if it is one of the named ones.
    pub fn named_origin<'a>(&self, headers: &'a HeaderMap) -> Option<&'a HeaderValue> {
        let origin = headers.get(header::ORIGIN)?;
        let is_it = |named: &String| named.trim_end_matches('/').as_bytes().eq_ignore_ascii_case(origin.as_bytes());
        self.origins.iter().any(is_it).then_some(origin)
    }

    /// The `Set-Cookie` value that signs a browser in, if `offered` is the token.
    pub fn sign_in(&self, offered: &str, headers: &HeaderMap) -> Option<String> {
        let token = self.token.as_ref().filter(|token| same_secret(offered.trim(), token.expose()))?;
        Some(self.cookie(&self.session(token, headers), headers))
    }

    /// The `Set-Cookie` value that signs a browser out.
    pub fn sign_out(&self, headers: &HeaderMap) -> String {
        self.cookie("; Max-Age=0", headers)
    }

    fn cookie(&self, value: &str, headers: &HeaderMap) -> String {
        let over_tls = text(headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
        let secure = if over_tls { "; Secure" } else { "" };
        format!("{}={value}; Path=/; HttpOnly; SameSite=Strict{secure}", self.cookie_name(headers))
    }

    /// A browser shares its cookies between the ports of a host, so the name tells servers apart.
    fn cookie_name(&self, headers: &HeaderMap) -> String {
        match text(headers, "host").and_then(|host| host.parse::<Authority>().ok()?.port_u16()) {
            Some(port) => format!("art_{}_{port}", self.server),
            None => format!("art_{}", self.server),
        }
    }

    /// A name that we do not know may be a stranger's, pointed at this machine to make their page our origin.
    fn knows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if host.contains('@') => false,
            _ if self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name)) => true,
            Ok(address) => address.to_canonical().is_loopback() || self.admits_other_machines(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        }
    }

    pub fn is_signed_in(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let bearer = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies = cookies.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        bearer.is_some_and(|(_, offered)| same_secret(offered.trim(), token.expose()))
            || cookies.any(|(name, offered)| {
                name == self.cookie_name(headers) && same_secret(offered, &self.session(token, headers))
            })
    }

    /// What a browser keeps in place of the token.
    fn session(&self, token: &Secret, headers: &HeaderMap) -> String {
        let digest = Sha256::digest(format!("{} session\0{}", self.cookie_name(headers), token.expose()));
        digest.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

fn refuse(why: String) -> Result<()> {
    Err(Error::new(ErrorKind::InvalidConfig, why))
}

fn is_origin(text: &str) -> bool {
    let is_bare = |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_none_or(|rest| rest == "/");
    text.parse().is_ok_and(is_bare) && !text.contains(['*', '@'])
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

#[cfg(test)]
mod tests {
    use super::*;

    fn open() -> Access {
        Access::new("test")
    }

    #[test]
    fn only_loopback_may_be_listened_on_without_a_token() {
        let with_token = Access { token: Some("0123456789abcdef".into()), ..open() };
        for (address, is_loopback) in [
            ("127.0.0.1:80", true),
            ("[::1]:80", true),
            ("[::ffff:127.0.0.1]:80", true),
            ("0.0.0.0:80", false),
            ("[::]:80", false),
            ("192.0.2.7:80", false),
        ] {
            let address = address.parse().unwrap();
            assert_eq!(open().check_listen(address).is_ok(), is_loopback, "{address}");
            assert_eq!(with_token.check_listen(address), Ok(()));
        }
    }

    #[test]
    fn a_short_token_a_url_for_a_host_and_a_host_for_an_origin_are_refused() {
        let refusal = |access: Access| access.check().unwrap_err().to_string();
        assert!(refusal(Access { token: Some("".into()), ..open() }).contains("at least 16"));
        for host in ["https://hub.example", "hub.example:443"] {
            assert!(refusal(Access { hosts: vec![host.into()], ..open() }).contains("not a host name"));
        }
        for origin in ["*", "app.example", "localhost:3000", "https://*.example", "https://app.example/chat"] {
            assert!(refusal(Access { origins: vec![origin.into()], ..open() }).contains("not an origin"));
        }
    }
}
