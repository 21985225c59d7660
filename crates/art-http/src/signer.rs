//! Credentials that are worked out for each request.

use std::fmt;

use art_core::{Error, Result, Secret, async_trait};
use reqwest::header::HeaderMap;

use crate::{failure::Redactor, net::header_pair};

/// Gives a request its credential: a token that expires, or a signature. `art-credentials` has those of the clouds.
#[async_trait]
pub trait Signer: fmt::Debug + Send + Sync {
    /// The headers to add to `request`.
    async fn sign(&self, request: &Unsigned<'_>) -> Result<Signed>;

    /// Hears that the server refused a request. If a newer credential could help, it forgets the one behind `signed`
    /// and returns `true`. The request is then signed and sent once more.
    fn expire(&self, signed: &Signed, refusal: &Error) -> bool {
        let _ = (signed, refusal);
        false
    }
}

/// A request that is about to be sent.
#[derive(Clone, Copy)]
pub struct Unsigned<'a> {
    pub(crate) method: &'a str,
    pub(crate) url: &'a str,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) body: &'a [u8],
}

impl<'a> Unsigned<'a> {
    /// Its method, such as `POST`.
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// Its whole URL.
    pub fn url(&self) -> &'a str {
        self.url
    }

    /// Its headers whose values are ASCII, by lower-case name. `host` is not among them.
    pub fn headers(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    /// Its body.
    pub fn body(&self) -> &'a [u8] {
        self.body
    }
}

impl fmt::Debug for Unsigned<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unsigned").field("method", &self.method).finish_non_exhaustive()
    }
}

/// What a [`Signer`] adds to a request.
#[derive(Clone, Debug)]
pub struct Signed {
    serial: u64,
    headers: Vec<(String, String)>,
    secret_headers: Vec<(String, Secret)>,
}

impl Signed {
    /// No headers yet. `serial` is the signer's own number for the credential, by which it knows in
    /// [`expire`](Signer::expire) whether it has replaced that one already.
    pub fn new(serial: u64) -> Self {
        Self { serial, headers: Vec::new(), secret_headers: Vec::new() }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a header that never shows in an error.
    pub fn with_secret_header(mut self, name: &str, value: impl Into<Secret>) -> Self {
        self.secret_headers.push((name.into(), value.into()));
        self
    }

    /// The number that it was made with.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub(crate) fn apply(&self, headers: &mut HeaderMap, redactor: &mut Redactor) -> Result<()> {
        let public = self.headers.iter().map(|(name, value)| (name, value.as_str()));
        let secret = self.secret_headers.iter().map(|(name, value)| (name, value.expose()));
        secret.clone().for_each(|(_, value)| redactor.hide_header(value));
        for (name, value) in public.chain(secret) {
            let (name, value) = header_pair(name, value)?;
            headers.insert(name, value);
        }
        Ok(())
    }
}
