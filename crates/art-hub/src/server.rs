//! A listening socket, with the guards that every route stands behind.

use std::{fmt, net::SocketAddr, sync::Arc, time::Duration};

use art_core::{CancelToken, Error, ErrorKind, Result};
use axum::{
    Router,
    extract::{DefaultBodyLimit, Request},
    http::{HeaderName, HeaderValue, header},
    middleware::{self, Next},
    response::Response,
};
use tokio::net::TcpListener;

use crate::{Access, access};

const MAX_BODY_BYTES: usize = 64 * 1024;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

const SECURITY_HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Under `no-referrer` a browser would send our own forms with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// A [`Hub`](crate::Hub) or a [`Monitor`](crate::Monitor) that has its port and is ready to serve.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    routes: Router,
}

impl Server {
    /// `routes` must have passed through [`guarded`].
    pub(crate) async fn bind(address: SocketAddr, access: &Access, routes: Router) -> Result<Self> {
        access.check_listen(address)?;
        let unusable = |error: std::io::Error| {
            Error::new(ErrorKind::InvalidConfig, format!("cannot listen on {address}: {error}")).with_source(error)
        };
        let listener = TcpListener::bind(address).await.map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        Ok(Self { listener, address, routes: routes.layer(middleware::from_fn(add_security_headers)) })
    }

    /// Where it listens. If port 0 was asked for, this has the port that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is cancelled, then gives the requests in flight a moment to finish.
    pub async fn serve(self, stop: &CancelToken) -> Result<()> {
        let stopped = stop.clone();
        let serving = axum::serve(self.listener, self.routes);
        let serving = serving.with_graceful_shutdown(async move { stopped.cancelled().await });
        let out_of_patience = async {
            stop.cancelled().await;
            tokio::time::sleep(SHUTDOWN_GRACE).await;
        };
        tokio::select! {
            outcome = serving => outcome.map_err(|error| {
                Error::new(ErrorKind::Connection, format!("the server on {} failed: {error}", self.address))
            }),
            () = out_of_patience => Ok(()),
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

/// Puts `routes` behind the checks of Host, Origin, token and size.
pub(crate) fn guarded(routes: Router, access: &Arc<Access>) -> Router {
    routes
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::clone(access), access::guard))
}

async fn add_security_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
