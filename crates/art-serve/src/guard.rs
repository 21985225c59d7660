//! What every request passes: the access rules, the user's hook and the rate.

use std::{sync::Arc, time::Duration};

use art_core::ErrorKind;
use axum::{
    body::Body,
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};

use crate::{
    Caller,
    app::App,
    failure::{Failure, RouteResult},
};

const DISCARD_TIME: Duration = Duration::from_secs(3);

/// What the application's own middleware has put on a request.
#[derive(Clone)]
pub(crate) struct OuterExtensions(pub(crate) http::Extensions);

/// Refuses unknown hosts and other sites' pages, and tells a browser of the named origins.
pub(crate) async fn check_site(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    if let Err(why) = app.access.check_site(&request) {
        return Failure::new(StatusCode::FORBIDDEN, why).into_response();
    }
    let Some(origin) = app.access.named_origin(request.headers()).cloned() else { return next.run(request).await };
    let mut response = match request.method() {
        &Method::OPTIONS => preflight(request.headers()),
        _ => next.run(request).await,
    };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true")),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after, x-vercel-ai-ui-message-stream")),
        (header::VARY, HeaderValue::from_static("origin")),
    ]);
    response
}

fn preflight(asked: &HeaderMap) -> Response {
    let allowed =
        [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"), (header::ACCESS_CONTROL_MAX_AGE, "600")];
    let mut response = (StatusCode::NO_CONTENT, allowed).into_response();
    if let Some(names) = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    response
}

/// Puts the [`Caller`] on the request.
pub(crate) async fn identify(State(app): State<Arc<App>>, request: Request, next: Next) -> RouteResult {
    let (mut head, body) = request.into_parts();
    if !app.access.is_signed_in(&head.headers) {
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`"));
    }
    let caller = ask_hook(&app, &head).await?;
    if !head.method.is_safe() {
        app.limits.count_request(&caller)?;
    }
    let length = head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if length.is_some_and(|length: usize| length > app.max_body_bytes) {
        // A client that waits for leave to send has sent nothing.
        if !head.headers.contains_key(header::EXPECT) {
            discard(body).await;
        }
        return Err(crate::input::too_large(&app));
    }
    head.extensions.insert(caller);
    Ok(next.run(Request::from_parts(head, body)).await)
}

/// Most clients read no answer until they have sent their body, and would see only a broken connection.
async fn discard(body: Body) {
    let mut pieces = body.into_data_stream();
    let _ = tokio::time::timeout(DISCARD_TIME, async { while let Some(Ok(_)) = pieces.next().await {} }).await;
}

async fn ask_hook(app: &App, head: &Parts) -> Result<Caller, Failure> {
    let Some(identify) = &app.identify else { return Ok(Caller::anyone()) };
    let mut head = head.clone();
    head.extensions = head.extensions.remove::<OuterExtensions>().map(|outer| outer.0).unwrap_or_default();
    identify(head).await.map_err(|error| match error.kind() {
        ErrorKind::Auth => Failure::new(StatusCode::UNAUTHORIZED, error.message()),
        ErrorKind::Blocked => Failure::new(StatusCode::FORBIDDEN, error.message()),
        _ => Failure::internal(&error),
    })
}
