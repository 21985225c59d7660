//! Sends the credential libraries' requests with ART's client, so that its proxy and trust settings hold for them.

use std::{net::IpAddr, time::Duration};

use art_core::{Error, ErrorKind, Result};
use reqwest::{Method, Url};

const TIMEOUT: Duration = Duration::from_secs(20);
/// A metadata service is on the same link, so silence means that there is none.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const MOST_BODY_BYTES: usize = 1 << 20;

pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

pub(crate) async fn send(Request { method, url, headers, body }: Request) -> Result<Response> {
    let is_metadata = is_metadata_address(&url);
    let client = art_http::shared::client(&url, |builder| {
        if is_metadata { builder.no_proxy().connect_timeout(METADATA_CONNECT_TIMEOUT) } else { builder }
    })?;
    let method =
        Method::from_bytes(method.as_bytes()).map_err(|error| Error::new(ErrorKind::Protocol, error.to_string()))?;
    let mut request = client.request(method, &url).timeout(TIMEOUT).body(body);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    let broken = |error: reqwest::Error| {
        let server = Url::parse(&url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let error = error.without_url();
        art_http::shared::explain(&url, &error)
            .unwrap_or_else(|| Error::new(ErrorKind::Connection, format!("no answer from {server}")).with_source(error))
    };

    let mut response = request.send().await.map_err(broken)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        if body.len() > MOST_BODY_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, "the token server's reply is larger than the limit of 1 MiB"));
        }
    }
    let headers =
        response.headers().iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    Ok(Response { status: response.status().as_u16(), headers: headers.collect(), body })
}

/// A proxy cannot reach such an address, or would reach its own.
fn is_metadata_address(url: &str) -> bool {
    let address = Url::parse(url).ok().and_then(|url| url.host_str()?.trim_matches(['[', ']']).parse().ok());
    match address {
        Some(IpAddr::V4(address)) => address.is_link_local(),
        Some(IpAddr::V6(address)) => address.segments()[..2] == [0xfd00, 0xec2],
        None => false,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_metadata_addresses_go_around_the_proxy() {
        let urls = ["http://169.254.170.2/v2", "http://[fd00:ec2::254]/", "https://sts.example", "http://10.0.0.1"];
        assert_eq!(urls.map(super::is_metadata_address), [true, true, false, false]);
    }
}
