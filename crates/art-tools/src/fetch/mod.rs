//! The `http_fetch` tool.

mod address;
mod decode;
mod guard;
mod page;
mod report;
mod request;

use std::{sync::Arc, time::Duration};

use art_core::{Effect, ToolCategory};
use serde_json::Value;

use self::{
    guard::{Guard, root_cause},
    report::Wanted,
    request::{Arguments, Request},
};
use crate::FnTool;

const MAX_SECS: u64 = 30;
const MAX_REDIRECTS: usize = 10;
const DEFAULT_RESPONSE_BYTES: usize = 64 << 10;
const MAX_RESPONSE_BYTES: usize = 512 << 10;

pub(crate) fn tool(allowed_hosts: Vec<String>) -> FnTool {
    let guard = Arc::new(Guard::new(allowed_hosts));
    let description = "Fetches a public URL and returns its status, headers and body. A web page comes as plain text.";
    FnTool::new("http_fetch", description, move |arguments| run(guard.clone(), arguments))
        .with_preview(|arguments, _| async { Request::new(arguments).ok().map(|request| request.describe()) })
        .with_spec(|spec| {
            spec.with_category(ToolCategory::Network)
                .with_effect(Effect::ReadNetwork)
                .with_effect(Effect::WriteNetwork)
                .with_timeout(Duration::from_secs(MAX_SECS + 10))
        })
}

async fn run(guard: Arc<Guard>, arguments: Arguments) -> Result<Value, String> {
    let seconds = arguments.timeout_secs.filter(|it| *it > 0).unwrap_or(MAX_SECS).min(MAX_SECS);
    let most = arguments.max_response_bytes.filter(|it| *it > 0).unwrap_or(DEFAULT_RESPONSE_BYTES);
    let wanted = Wanted { bytes: most.min(MAX_RESPONSE_BYTES), is_raw: arguments.raw == Some(true) };
    let fetching = fetch(&guard, Request::new(arguments)?, wanted);
    let fetched = tokio::time::timeout(Duration::from_secs(seconds), fetching).await;
    fetched.map_err(|_| format!("The request timed out after {seconds} s."))?
}

async fn fetch(guard: &Guard, mut request: Request, wanted: Wanted) -> Result<Value, String> {
    let mut was_unencrypted = false;
    for hop in 0..=MAX_REDIRECTS {
        let failed = |cause| match hop {
            0 => format!("The request failed: {cause}"),
            _ => format!("The redirect to {} failed: {cause}", request.url),
        };
        let client = guard.client_for(&request.url).map_err(failed)?;
        let response = request.build(&client).send().await.map_err(|error| failed(root_cause(&error)))?;
        was_unencrypted |= request.url.scheme() == "http";
        if !request.follow(&response) {
            let warnings = was_unencrypted.then_some("The connection was plain http, not encrypted.");
            return report::report(response, wanted, warnings.into_iter().collect()).await;
        }
    }
    Err(format!("The request was redirected more than {MAX_REDIRECTS} times."))
}
