//! Who may use a server.

use std::sync::Arc;

use art_core::Secret;
use axum::{
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};

use crate::respond::Failure;

/// Who may use a server. The default is anyone on this machine, and nobody else.
#[derive(Clone, Debug)]
pub struct Access(pub(crate) art_web::Access);

impl Default for Access {
    fn default() -> Self {
        Self(art_web::Access::new("hub"))
    }
}

impl Access {
    /// Loopback only, without a token.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks every client for this token, of at least 16 characters. Any address may then be listened on.
    ///
    /// A program sends it as `Authorization: Bearer TOKEN`; a browser is shown a form.
    pub fn with_token(mut self, token: impl Into<Secret>) -> Self {
        self.0.token = Some(token.into());
        self
    }

    /// Also answers to this host name, given without a port. `localhost` and IP addresses need not be named.
    pub fn with_host(mut self, name: impl Into<String>) -> Self {
        self.0.hosts.push(name.into());
        self
    }
}

/// Marks a request to a server that asks for a token.
#[derive(Clone)]
pub(crate) struct SignedIn;

/// Refuses a request for an unknown host, from another site's page, or without the token.
pub(crate) async fn guard(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    access.0.check_site(&request).map_err(|why| Failure::new(StatusCode::FORBIDDEN, why))?;
    let path = request.uri().path();
    let is_public = matches!(path, "/healthz" | "/login" | "/logout") || path.starts_with("/assets/");
    if !is_public && !access.0.is_signed_in(request.headers()) {
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`"));
    }
    if access.0.token.is_some() {
        request.extensions_mut().insert(SignedIn);
    }
    Ok(next.run(request).await)
}
