//! A listening socket, with the guards that every route stands behind.

use std::{fmt, net::SocketAddr, sync::Arc, time::Duration};

use art_core::{CancelToken, Result};
use art_web::{Listener, add_security_headers};
use axum::{Router, extract::DefaultBodyLimit, middleware};

use crate::{Access, access};

const MAX_BODY_BYTES: usize = 64 * 1024;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

/// A [`Hub`](crate::Hub) or a [`Monitor`](crate::Monitor) that has its port and is ready to serve.
pub struct Server {
    listener: Listener,
    routes: Router,
}

impl Server {
    /// `routes` must have passed through [`guarded`].
    pub(crate) async fn bind(address: SocketAddr, access: &Access, routes: Router) -> Result<Self> {
        let routes = routes.layer(middleware::map_response(add_security_headers));
        Ok(Self { listener: Listener::bind(address, &access.0)?, routes })
    }

    /// Where it listens. If port 0 was asked for, this has the port that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Serves until `stop` is cancelled, then gives the requests in flight a moment to finish.
    pub async fn serve(self, stop: &CancelToken) -> Result<()> {
        let out_of_patience = async {
            stop.cancelled().await;
            tokio::time::sleep(SHUTDOWN_GRACE).await;
        };
        tokio::select! {
            outcome = self.listener.serve(self.routes, stop) => outcome,
            () = out_of_patience => Ok(()),
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address()).finish_non_exhaustive()
    }
}

/// Puts `routes` behind the checks of Host, Origin, token and size.
pub(crate) fn guarded(routes: Router, access: &Arc<Access>) -> Router {
    routes
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::clone(access), access::guard))
}
