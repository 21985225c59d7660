//! Signing in, which turns the token into a cookie, and signing out.

use std::sync::Arc;

use askama::Template;
use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;

use crate::{Access, respond::Frame};

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    next: &'a str,
    was_wrong: bool,
}

#[derive(Deserialize)]
pub(crate) struct Attempt {
    token: String,
    #[serde(default)]
    next: String,
}

/// The form, which leads on to `next`.
pub(crate) fn form(next: &str, was_wrong: bool) -> Response {
    (StatusCode::UNAUTHORIZED, page(next, was_wrong)).into_response()
}

fn page(next: &str, was_wrong: bool) -> Response {
    Frame { title: "Sign in", ..Frame::default() }.around(&LoginPage { next, was_wrong })
}

pub(crate) async fn show(State(access): State<Arc<Access>>, headers: HeaderMap) -> Response {
    if access.0.is_signed_in(&headers) { Redirect::to("/").into_response() } else { page("/", false) }
}

pub(crate) async fn sign_out(State(access): State<Arc<Access>>, headers: HeaderMap) -> impl IntoResponse {
    ([(header::SET_COOKIE, access.0.sign_out(&headers))], Redirect::to("/login"))
}

pub(crate) async fn submit(State(access): State<Arc<Access>>, headers: HeaderMap, form: Form<Attempt>) -> Response {
    match access.0.sign_in(&form.token, &headers) {
        Some(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to(own_path(&form.next))).into_response(),
        None => self::form(&form.next, true),
    }
}

/// `next`, unless a browser would take it for another site.
fn own_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}
