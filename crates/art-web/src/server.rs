//! A listening socket, and the headers of every response.

use std::net::SocketAddr;

use art_core::{CancelToken, Error, ErrorKind, Result};
use axum::{
    Router,
    http::{HeaderName, HeaderValue, header},
    response::Response,
    serve::ListenerExt,
};
use tokio::net::{TcpListener, TcpSocket};

use crate::Access;

/// A thousand pages come back at once after a restart.
const BACKLOG: u32 = 4096;

const SECURITY_HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Under `no-referrer` a browser would send our own forms with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub fn bind(address: SocketAddr, access: &Access) -> Result<Self> {
        access.check_listen(address)?;
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // On Windows this would let two servers have one port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket })
        };
        listen().map_err(|error: std::io::Error| {
            Error::new(ErrorKind::InvalidConfig, format!("cannot listen on {address}: {error}")).with_source(error)
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes no connection once `stop` is cancelled, and returns when the open ones have ended.
    pub async fn serve(self, routes: Router, stop: &CancelToken) -> Result<()> {
        // Without it a token could wait for the client to acknowledge the one before.
        let socket = self.socket.tap_io(|connection| drop(connection.set_nodelay(true)));
        let stop = stop.clone();
        let serving = axum::serve(socket, routes.into_make_service());
        serving.with_graceful_shutdown(async move { stop.cancelled().await }).await.map_err(|error| {
            Error::new(ErrorKind::Connection, format!("the server on {} failed: {error}", self.address))
        })
    }
}

pub async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
