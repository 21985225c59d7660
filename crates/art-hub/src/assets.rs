//! The files that are built into the binary.

use axum::{Router, http::header, routing::get};

const FILES: [(&str, &str, &str); 3] = [
    ("/assets/hub.css", "text/css; charset=utf-8", include_str!("../assets/hub.css")),
    ("/assets/hub.js", "text/javascript; charset=utf-8", include_str!("../assets/hub.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub(crate) fn routes() -> Router {
    let mut routes = Router::new();
    for (path, media_type, content) in FILES {
        routes = routes.route(path, get(async move || ([(header::CONTENT_TYPE, media_type)], content)));
    }
    routes
}
