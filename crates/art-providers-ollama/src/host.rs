//! Reads `OLLAMA_HOST` as Ollama does.

use std::net::{IpAddr, Ipv6Addr};

use art_core::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 11434;

/// The base URL that a value of `OLLAMA_HOST` stands for.
///
/// The value may be `host`, `host:port`, `:port`, an IPv6 address, or a URL with a path. Without a scheme the port
/// is 11434, and with one it is the scheme's own. The listen addresses `0.0.0.0` and `::` become loopback.
///
/// ```
/// use art_providers_ollama::base_url_from_host;
///
/// assert_eq!(base_url_from_host("0.0.0.0")?, "http://127.0.0.1:11434");
/// assert_eq!(base_url_from_host("https://example.com/ollama/")?, "https://example.com:443/ollama");
/// # Ok::<(), art_core::Error>(())
/// ```
pub fn base_url_from_host(value: &str) -> Result<String> {
    let value = value.trim().trim_matches(['"', '\'']).trim();
    let (scheme, rest, default_port) = match value.split_once("://") {
        None => ("http", value, DEFAULT_PORT),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => ("http", rest, 80),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => ("https", rest, 443),
        Some(_) => return Err(unusable("its scheme is neither http nor https")),
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (credentials, address) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let (host, port) = split_port(address);
    let port = match port {
        "" => default_port,
        digits => digits.parse().map_err(|_| unusable("its port is not a number from 0 to 65535"))?,
    };
    Ok(format!("{scheme}://{credentials}{}:{port}{}", reachable(host), path.trim_end_matches('/')))
}

fn split_port(address: &str) -> (&str, &str) {
    if let Some((host, rest)) = address.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
        return (host, rest.trim_start_matches(':'));
    }
    if address.parse::<Ipv6Addr>().is_ok() {
        return (address, "");
    }
    address.split_once(':').unwrap_or((address, ""))
}

fn reachable(host: &str) -> String {
    match host.parse::<IpAddr>() {
        Ok(IpAddr::V6(address)) if address.is_unspecified() => "[::1]".into(),
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        _ if matches!(host, "" | "0.0.0.0") => "127.0.0.1".into(),
        _ => host.into(),
    }
}

/// The value is not quoted, since it can hold a password.
fn unusable(why: &str) -> Error {
    let message = format!("OLLAMA_HOST or Ollama's base URL cannot be used: {why}; write HOST, HOST:PORT or a URL");
    Error::new(ErrorKind::InvalidConfig, message)
}
