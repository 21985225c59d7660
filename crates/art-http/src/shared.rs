//! For ART's own crates, such as those that need a reqwest client. Not part of the API: any release may change it.

use art_core::{Error, Result};
use reqwest::{
    Client, ClientBuilder,
    header::{ACCEPT_ENCODING, HeaderMap},
};

use crate::net::{self, ART_USER_AGENT, Target, UNCOMPRESSED};
pub use crate::{
    claude_schema::enforceable,
    failure::failed_generation,
    provider_tools::{provider_tool_definitions, write_tools},
};

/// A client for `url` with ART's user agent, connect timeout, proxy and trust settings, and whatever `adjust` adds.
///
/// It follows no redirect unless `adjust` says so, and asks for uncompressed replies. It speaks HTTP/1.1, where a
/// request that is given up takes its connection along, so that the next one cannot meet the same dead connection.
/// `adjust` is called again if the system's settings cannot be used.
pub fn client(url: &str, adjust: impl Fn(ClientBuilder) -> ClientBuilder) -> Result<Client> {
    net::new_client(&Target::parse(url)?, |builder| {
        let headers = HeaderMap::from_iter([(ACCEPT_ENCODING, UNCOMPRESSED)]);
        adjust(builder.user_agent(ART_USER_AGENT).default_headers(headers).http1_only())
    })
}

/// The error for a failed request to `url`, if a certificate or a proxy is the reason. It says what to set, and is
/// transient only if another try can help. `error` is reqwest's, or has reqwest's among its sources.
pub fn explain(url: &str, error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    net::explain(&Target::parse(url).ok()?, error)
}

/// The error for a response with status 407, which is how a proxy refuses a plain `http` request.
pub fn proxy_wants_login(url: &str) -> Error {
    match Target::parse(url) {
        Ok(target) => net::proxy_wants_login(&target),
        Err(error) => error,
    }
}
