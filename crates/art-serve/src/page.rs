//! The chat page, whose files are built into the binary.

use std::sync::Arc;

use axum::{
    Router,
    extract::{OriginalUri, Request, State},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use http::{HeaderMap, StatusCode, header};
use serde::Deserialize;

use crate::{
    app::App,
    failure::{Failure, RouteResult},
    guard::OuterExtensions,
    input::Input,
};

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 7] = [
    ("/assets/chat.css", "text/css; charset=utf-8", include_str!("../assets/chat.css")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ("/assets/api.js", SCRIPT, include_str!("../assets/api.js")),
    ("/assets/chat.js", SCRIPT, include_str!("../assets/chat.js")),
    ("/assets/dom.js", SCRIPT, include_str!("../assets/dom.js")),
    ("/assets/markdown.js", SCRIPT, include_str!("../assets/markdown.js")),
    ("/assets/messages.js", SCRIPT, include_str!("../assets/messages.js")),
];

pub(crate) fn assets() -> Router<Arc<App>> {
    let mut routes = Router::new();
    for (path, media_type, content) in FILES {
        routes = routes.route(path, get(async move || ([(header::CONTENT_TYPE, media_type)], content)));
    }
    routes
}

/// The page holds no data, and asks for the token itself.
pub(crate) async fn show(State(app): State<Arc<App>>, request: Request) -> Response {
    // Its addresses are relative, so under a prefix it needs the closing slash.
    let mounted_at = request.extensions().get::<OuterExtensions>().and_then(|outer| outer.0.get::<OriginalUri>());
    if let Some(last) = mounted_at.and_then(|uri| uri.path().rsplit('/').next()).filter(|last| !last.is_empty()) {
        return Redirect::temporary(&format!("./{last}/")).into_response();
    }
    let status = if app.access.is_signed_in(request.headers()) { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
    (status, Html(include_str!("../assets/chat.html"))).into_response()
}

#[derive(Deserialize)]
pub(crate) struct Attempt {
    token: String,
}

pub(crate) async fn log_in(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Input(attempt): Input<Attempt>,
) -> RouteResult {
    let cookie = app.access.sign_in(&attempt.token, &headers);
    let cookie = cookie.ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "that is not the token"))?;
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response())
}
