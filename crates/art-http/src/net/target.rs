//! A checked URL, and checked headers.

use art_core::{Error, ErrorKind, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderName, HeaderValue};
use url::{Host, Url};

use super::client::FirstHost;
use crate::failure::Redactor;

/// An `http` or `https` URL, with its user and password taken out.
#[derive(Clone)]
pub(crate) struct Target {
    url: Url,
    origin: String,
    login: Option<(String, String)>,
    pub(super) first_host: FirstHost,
}

impl Target {
    /// Errors do not quote the text, which may hold a password.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Url::parse(text.trim()).map_err(|error| bad_url(&error.to_string())).and_then(Self::new)
    }

    pub(super) fn new(mut url: Url) -> Result<Self> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad_url("it does not begin with http:// or https://"));
        }
        let origin = url.origin().ascii_serialization();
        if url.scheme() == "https" && !cfg!(feature = "tls") {
            let message = format!("{origin} needs TLS, which this build lacks; turn on the cargo feature `tls`");
            return Err(Error::new(ErrorKind::InvalidConfig, message));
        }
        let login = (!url.username().is_empty() || url.password().is_some())
            .then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())));
        // These fail only for a URL without a host.
        let _ = url.set_username("");
        let _ = url.set_password(None);
        url.set_fragment(None);
        Ok(Self { url, origin, login, first_host: FirstHost::default() })
    }

    /// Adds `path`, which may have a query, to the URL's own path and query.
    pub(crate) fn join(mut self, path: &str) -> Self {
        let (path, query) = match path.split_once('?') {
            Some((path, query)) => (path, Some(query)),
            None => (path, None),
        };
        self.url.set_path(&format!("{}/{}", self.url.path().trim_end_matches('/'), path.trim_start_matches('/')));
        let query = self.url.query().into_iter().chain(query).collect::<Vec<_>>().join("&");
        self.url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        self
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// Scheme, host and port.
    pub(crate) fn origin(&self) -> &str {
        &self.origin
    }

    /// The URL without the parts that can hold a credential.
    pub(crate) fn public(&self) -> String {
        format!("{}{}", self.origin, self.url.path())
    }

    pub(super) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub(super) fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
            None => false,
        }
    }

    /// The `Authorization` value for the URL's user and password.
    pub(crate) fn basic_authorization(&self) -> Option<String> {
        self.login.as_ref().map(|(user, password)| format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
    }

    /// Hides the URL's credentials and query values.
    pub(crate) fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        if let Some((user, password)) = &self.login {
            redactor.hide(if password.is_empty() { user } else { password });
        }
        redactor.hide_header(&self.basic_authorization().unwrap_or_default());
        for (_, value) in self.url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('=')) {
            redactor.hide_header(value);
            redactor.hide_header(&decoded(value));
        }
        redactor
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn bad_url(reason: &str) -> Error {
    let message = format!("the URL cannot be used: {reason}; write it like http://127.0.0.1:8000/v1");
    Error::new(ErrorKind::InvalidConfig, message)
}

/// A header whose value never shows in `Debug` output.
pub(crate) fn header_pair(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let wrong = |message: String| Error::new(ErrorKind::InvalidConfig, message);
    let name = HeaderName::try_from(name).map_err(|_| {
        // Someone who writes `name: value` as the name must not see the value printed.
        let start = name.split([':', ' ', '=']).next().unwrap_or_default();
        wrong(format!("the header name that begins with {start:?} has a character that HTTP does not allow"))
    })?;
    let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
        wrong(format!("the key or value for the `{name}` header has a line break or control character"))
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_loopback_in_every_spelling() {
        let is_loopback = |host: &str| Target::parse(&format!("http://{host}:80")).unwrap().is_loopback();
        for host in ["localhost", "LOCALHOST.", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[test]
    fn joins_paths_and_queries() {
        let joined = |base, path| Target::parse(base).unwrap().join(path).url.to_string();
        assert_eq!(joined("http://h/v1/", "/chat"), "http://h/v1/chat");
        assert_eq!(joined("http://u:p@h?version=1#x", "m:run?alt=sse"), "http://h/m:run?version=1&alt=sse");
    }

    #[test]
    fn https_needs_the_tls_feature() {
        let refusal = Target::parse("https://h").err().map(|error| error.message().contains("feature `tls`"));
        assert_eq!(refusal, (!cfg!(feature = "tls")).then_some(true));
    }
}
