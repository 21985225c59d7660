//! Where the bearer tokens for an HTTP server come from.

use std::sync::Arc;

use art_core::{Result, Secret, async_trait};

/// Gives the bearer tokens for one server. See [`McpServer::with_tokens`](crate::McpServer::with_tokens).
///
/// Calls run side by side, and each of them asks. An error fails the call with its message.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// The token for the next request. Without one, the request is sent as it is.
    async fn token(&self) -> Result<Option<Secret>>;

    /// The server has answered 401 or 403. Given another token, the request is sent once more.
    async fn replace(&self, refusal: &Refusal) -> Result<Option<Secret>> {
        let _ = refusal;
        Ok(None)
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<T: TokenSource + ?Sized> TokenSource for Arc<T> {
    async fn token(&self) -> Result<Option<Secret>> {
        (**self).token().await
    }

    async fn replace(&self, refusal: &Refusal) -> Result<Option<Secret>> {
        (**self).replace(refusal).await
    }
}

/// A server's refusal of a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// 401 or 403.
    pub status: u16,
    /// The token that was sent.
    pub token: Option<Secret>,
    /// The `WWW-Authenticate` header.
    pub challenge: Option<String>,
}
