//! The routes as a tower service.

use std::{
    convert::Infallible,
    error::Error,
    fmt,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use art_core::Result;
use art_host::Host;
use art_web::Listener;
use axum::Router;
use bytes::Bytes;
use http::{Request, Response};
use http_body::{Frame, SizeHint};

use crate::{Server, ServiceBuilder, app::App, guard::OuterExtensions, mcp, routes};

type BoxError = Box<dyn Error + Send + Sync>;

/// A host's agents behind HTTP routes. Cheap to clone.
///
/// Mount it at any path of your own server, as with axum's `nest_service("/ai", service)`, or [`bind`](Self::bind) it.
#[derive(Clone)]
pub struct Service {
    pub(crate) app: Arc<App>,
    pub(crate) routes: Router,
}

impl Service {
    /// A service for the agents of `host`.
    pub fn builder(host: Host) -> ServiceBuilder {
        ServiceBuilder::new(host)
    }

    pub(crate) fn new(app: App) -> Self {
        let app = Arc::new(app);
        Self { routes: routes::all(&app), app }
    }

    /// Takes the port. An address other than loopback is refused without a token or an `identify` hook.
    pub async fn bind(self, address: SocketAddr) -> Result<Server> {
        Ok(Server { listener: Listener::bind(address, &self.app.access)?, service: self })
    }

    /// Offers the agents as MCP tools on standard input and output, until the input ends. The client is not
    /// identified, and can use every thread.
    pub async fn serve_mcp_on_stdio(&self) -> Result<()> {
        mcp::serve_on_stdio(self.app.clone()).await
    }
}

impl<B> tower_service::Service<Request<B>> for Service
where
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        // An outer router's captures would be taken for ours.
        let outer = std::mem::take(&mut head.extensions);
        head.extensions.insert(OuterExtensions(outer));
        let answering = self.routes.call(Request::from_parts(head, body));
        Box::pin(async { Ok(answering.await?.map(Body)) })
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("host", &self.app.host).finish_non_exhaustive()
    }
}

/// The body of a [`Service`]'s response.
#[derive(Debug)]
pub struct Body(axum::body::Body);

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.0).poll_frame(cx).map_err(axum::Error::into_inner)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
