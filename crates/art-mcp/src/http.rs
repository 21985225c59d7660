//! The streamable HTTP transport.

use std::net::IpAddr;

use art_core::{ErrorKind, Result};
use reqwest::{
    Client, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig};

use crate::{McpServer, failure::root_cause, process::MAX_MESSAGE_BYTES};

const MAX_REDIRECTS: usize = 5;

pub(crate) fn transport(server: &McpServer, url: &str) -> Result<StreamableHttpClientTransport<Client>> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| server.error(ErrorKind::InvalidConfig, "needs a URL that starts with http:// or https://"))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .reinit_on_expired_session(true)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    Ok(StreamableHttpClientTransport::with_client(client(server, &url)?, config))
}

fn client(server: &McpServer, url: &Url) -> Result<Client> {
    let origin = url.origin();
    // Another site must not get the headers.
    let redirects = Policy::custom(move |hop| {
        if hop.url().origin() == origin && hop.previous().len() <= MAX_REDIRECTS { hop.follow() } else { hop.stop() }
    });
    let builder = Client::builder().default_headers(headers(server)?).redirect(redirects);
    let builder = if is_this_machine(url) { builder.no_proxy() } else { builder };
    // Plain HTTP must work on a system without root certificates.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    builder
        .build()
        .map_err(|it| server.error(ErrorKind::InvalidConfig, format!("has no HTTP client: {}", root_cause(&it))))
}

fn headers(server: &McpServer) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &server.headers {
        let invalid = || server.error(ErrorKind::InvalidConfig, format!("has a header `{name}` that cannot be sent"));
        let mut value = HeaderValue::from_str(value.expose().trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        headers.try_insert(HeaderName::try_from(name).map_err(|_| invalid())?, value).map_err(|_| invalid())?;
    }
    Ok(headers)
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
