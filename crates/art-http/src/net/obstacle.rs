//! Names the certificate or proxy that stands between a client and a server.

use std::{error::Error as StdError, io, iter::successors, panic::catch_unwind};

use art_core::{Error, ErrorKind};
use hyper_util::client::proxy::matcher::Matcher;

use super::Target;
use crate::failure::root_cause;

type Cause<'a> = &'a (dyn StdError + 'static);

/// The error for a failed connection, if a certificate or a proxy is the reason.
pub(crate) fn explain(target: &Target, error: Cause<'_>) -> Option<Error> {
    #[cfg(feature = "tls")]
    if let Some(reason) = chain(error).find_map(|cause| cause.downcast_ref()).and_then(handshake_failure) {
        return Some(cannot_connect(target, &reason).with_transient(false));
    }
    let failure = chain(error).find_map(|cause| cause.downcast_ref::<reqwest::Error>()).filter(|it| it.is_connect())?;
    let Proxy { address, setting } = Proxy::of(target)?;
    // The client's tunnel errors have no public type.
    let says = |words: &str| chain(failure).any(|cause| cause.to_string().contains(words));
    if says("proxy authorization required") {
        return Some(proxy_wants_login(target));
    }
    let (what, is_transient) = if says("tunnel error: unsuccessful") {
        ("refused to open a tunnel to it".into(), false)
    } else if says("failed to create underlying connection") || !target.is_https() {
        (format!("cannot be reached ({})", root_cause(failure)), false)
    } else {
        // The server behind the proxy may be the one at fault.
        (format!("gave no connection to it ({})", root_cause(failure)), true)
    };
    let reason = format!("the proxy {address} {what}; check {setting}, or add the host to NO_PROXY");
    Some(cannot_connect(target, &reason).with_transient(is_transient))
}

/// The error for status 407.
pub(crate) fn proxy_wants_login(target: &Target) -> Error {
    let (proxy, setting) = match Proxy::of(target) {
        Some(Proxy { address, setting }) => (format!("the proxy {address}"), setting),
        None => ("a proxy on the way".into(), Proxy::variables(target)[0]),
    };
    let reason =
        format!("{proxy} wants a valid login (HTTP 407); give it in {setting} as http://USER:PASSWORD@HOST:PORT");
    cannot_connect(target, &reason).with_status(407).with_transient(false)
}

fn cannot_connect(target: &Target, reason: &str) -> Error {
    Error::new(ErrorKind::Connection, format!("cannot connect to {}: {reason}", target.origin()))
}

/// An error and all beneath it. `io::Error::source` skips the error that it wraps, which is the one that TLS gives.
fn chain(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as Cause<'_>),
        None => error.source(),
    })
}

#[cfg(feature = "tls")]
fn handshake_failure(error: &rustls::Error) -> Option<String> {
    use rustls::{CertificateError as Fault, Error::*, InvalidMessage::InvalidContentType};
    const TRUST: &str = "set SSL_CERT_FILE to a PEM file with the certificate of the authority that signed it";
    Some(match error {
        InvalidCertificate(Fault::UnknownIssuer) => {
            format!("its certificate is signed by an unknown authority; if you trust that, {TRUST}")
        }
        InvalidCertificate(Fault::Expired | Fault::ExpiredContext { .. }) => {
            "its certificate has expired; have it renewed, or check this machine's clock".into()
        }
        InvalidCertificate(Fault::NotValidYet | Fault::NotValidYetContext { .. }) => {
            "its certificate is not valid yet; check this machine's clock".into()
        }
        InvalidCertificate(fault @ (Fault::NotValidForName | Fault::NotValidForNameContext { .. })) => {
            format!("its certificate is for another name ({fault}); put a name that it lists in the URL")
        }
        InvalidCertificate(fault) if fault.to_string().contains("CaUsedAsEndEntity") => {
            format!(
                "its certificate is an authority's own, as self-signed ones often are; issue one with CA:FALSE, and {TRUST}"
            )
        }
        InvalidCertificate(fault) => format!("its certificate is not trusted ({fault}); if it is private, {TRUST}"),
        InvalidMessage(InvalidContentType) => {
            "the answer is not TLS; check whether the URL, or the proxy's, should begin with http://".into()
        }
        _ => return None,
    })
}

struct Proxy {
    /// Without the login.
    address: String,
    /// Where the user changes it.
    setting: &'static str,
}

impl Proxy {
    /// The proxy that a client chooses for `target`.
    fn of(target: &Target) -> Option<Self> {
        if target.is_loopback() {
            return None;
        }
        // Where reading the settings panics, the client was built without them.
        let proxy = catch_unwind(Matcher::from_system).ok()?.intercept(&target.origin().parse().ok()?)?;
        let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let setting = Self::variables(target).into_iter().find(is_set).unwrap_or("the system's proxy settings");
        Some(Self { address: proxy.uri().to_string().trim_end_matches('/').into(), setting })
    }

    /// In the order in which they count.
    fn variables(target: &Target) -> [&'static str; 4] {
        if target.is_https() {
            ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
        } else {
            ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
        }
    }
}
