//! Keeps requests away from this machine and its networks.

use std::{error::Error, net::SocketAddr, sync::OnceLock};

use reqwest::{
    Client,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::{Host, Url};

use super::address::is_public;

pub(super) struct Guard {
    allowed_hosts: Vec<String>,
    for_public_hosts: OnceLock<Result<Client, String>>,
    for_allowed_hosts: OnceLock<Result<Client, String>>,
}

impl Guard {
    pub(super) fn new(allowed_hosts: Vec<String>) -> Self {
        Self { allowed_hosts, for_public_hosts: OnceLock::new(), for_allowed_hosts: OnceLock::new() }
    }

    /// The client for one hop, unless its URL is refused. An address is judged here, a name when it is resolved.
    pub(super) fn client_for(&self, url: &Url) -> Result<Client, String> {
        let host = url.host().filter(|_| matches!(url.scheme(), "http" | "https"));
        let host = host.ok_or_else(|| format!("Only http and https URLs can be fetched, not `{}:`.", url.scheme()))?;
        if self.allows(url) {
            return self.for_allowed_hosts.get_or_init(|| build(Client::builder)).clone();
        }
        match host {
            Host::Ipv4(address) if !is_public(address.into()) => Err(refusal(&host)),
            Host::Ipv6(address) if !is_public(address.into()) => Err(refusal(&host)),
            _ => self.for_public_hosts.get_or_init(|| build(|| Client::builder().dns_resolver(PublicOnly))).clone(),
        }
    }

    fn allows(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        self.allowed_hosts.iter().any(|it| it.eq_ignore_ascii_case(host) || it.eq_ignore_ascii_case(&with_port))
    }
}

/// A proxy would resolve the name itself, and a redirect that the client followed would not be checked.
fn build(builder: fn() -> reqwest::ClientBuilder) -> Result<Client, String> {
    let client =
        || builder().no_proxy().redirect(Policy::none()).user_agent(concat!("art/", env!("CARGO_PKG_VERSION")));
    // On a system without root certificates, plain HTTP still works.
    client()
        .build()
        .or_else(|_| client().tls_certs_only([]).build())
        .map_err(|error| format!("No HTTP client could be made: {}", root_cause(&error)))
}

/// The client connects to the very addresses that this returns, so a name cannot change between check and use.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let name = name.as_str();
            let found = tokio::net::lookup_host((name, 0)).await;
            let addresses: Vec<SocketAddr> =
                found.map_err(|error| format!("`{name}` was not found: {error}"))?.collect();
            if !addresses.iter().all(|address| is_public(address.ip())) {
                return Err(refusal(&name).into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

fn refusal(host: &dyn std::fmt::Display) -> String {
    format!("`{host}` is a local or private address. Only public addresses can be fetched.")
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
