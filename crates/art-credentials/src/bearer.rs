//! Bearer tokens that expire.

use std::{fmt, time::SystemTime};

use art_core::{Error, Result, Secret, async_trait};
use art_http::{Signed, Signer, Unsigned};

use crate::cache::Cache;

/// An access token and its end.
#[derive(Clone, Debug)]
pub struct Token {
    secret: Secret,
    expires_at: SystemTime,
    headers: Vec<(String, String)>,
}

impl Token {
    /// A token that is good until `expires_at`.
    pub fn new(secret: impl Into<Secret>, expires_at: SystemTime) -> Self {
        Self { secret: secret.into(), expires_at, headers: Vec::new() }
    }

    /// Adds a header that goes with it, such as the project to bill.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Sends a token as `Authorization: Bearer`, and gets a new one before it expires or after a 401.
pub struct Bearer(Cache<Token>);

impl Bearer {
    /// Takes its tokens from `fetch`, which never runs twice at once.
    pub fn new<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Token>> + Send + 'static,
    {
        Self(Cache::new(move || {
            let fetching = fetch();
            async move {
                let token = fetching.await?;
                let expires_at = token.expires_at;
                Ok((token, Some(expires_at)))
            }
        }))
    }
}

#[async_trait]
impl Signer for Bearer {
    async fn sign(&self, _: &Unsigned<'_>) -> Result<Signed> {
        let (serial, token) = self.0.get().await?;
        let mut signed = Signed::new(serial);
        for (name, value) in &token.headers {
            signed = signed.with_header(name, value);
        }
        Ok(signed.with_secret_header("authorization", format!("Bearer {}", token.secret.expose())))
    }

    fn expire(&self, signed: &Signed, refusal: &Error) -> bool {
        let is_stale = refusal.status() == Some(401);
        if is_stale {
            self.0.expire(signed.serial());
        }
        is_stale
    }
}

impl fmt::Debug for Bearer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Bearer(..)")
    }
}
