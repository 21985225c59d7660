//! A service that listens by itself.

use std::{net::SocketAddr, pin::pin, time::Duration};

use art_core::{CancelToken, Result};
use art_web::Listener;

use crate::Service;

/// For the streams to send what they still have, once no run is left.
const TIME_TO_FLUSH: Duration = Duration::from_secs(1);

/// A [`Service`] that has its port and is ready to serve.
#[derive(Debug)]
pub struct Server {
    pub(crate) listener: Listener,
    pub(crate) service: Service,
}

impl Server {
    /// Where it listens. If port 0 was asked for, this has the port that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Serves until `stop` is cancelled. Then it gives up its port, and [drains](art_host::Host::shutdown) the host
    /// while the open streams go on.
    pub async fn serve(self, stop: &CancelToken) -> Result<()> {
        let Service { app, routes } = self.service;
        let mut serving = pin!(self.listener.serve(routes, stop));
        let mut draining = pin!(async {
            stop.cancelled().await;
            app.host.shutdown(app.grace).await;
        });
        tokio::select! {
            outcome = &mut serving => outcome?,
            () = &mut draining => return tokio::time::timeout(TIME_TO_FLUSH, serving).await.unwrap_or(Ok(())),
        }
        draining.await;
        Ok(())
    }
}
