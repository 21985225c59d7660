//! Reads a PostgreSQL URL. No error quotes any of it: in a mistyped URL, any part may be a piece of the password.

use std::{error::Error as _, fmt, time::Duration};

use art_core::Result;
use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::Host};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{failure::bad_url, tls::TlsOptions};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_NAME: usize = 63;

/// Where the journal is, and how to get there. It prints without the login.
pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
    /// Safe between double quotes and between single ones.
    pub(crate) schema: String,
    pub(crate) listens: bool,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let Some(("postgres" | "postgresql", rest)) = url.trim().split_once("://") else {
            return Err(bad_url("it does not begin with postgres://"));
        };
        if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?'])) {
            return Err(bad_url("`@`, `/` and `?` in a password or an option must be percent-encoded"));
        }
        let (place, options) = rest.split_once('?').unwrap_or((rest, ""));
        let mut tls = TlsOptions::default();
        let mut schema = "art".to_owned();
        let mut listens = true;
        let mut for_the_driver = Vec::new();
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').ok_or_else(|| bad_url("an option has no value"))?;
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "schema" => schema = value,
                "listen" => listens = value.parse().map_err(|_| bad_url("listen is true or false"))?,
                "sslmode" => tls.mode = Some(value),
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                _ => for_the_driver.push(option),
            }
        }
        if !is_plain_name(&schema) {
            return Err(bad_url("a schema's name is 1 to 63 lower-case letters, digits, `_` and `-`"));
        }
        let mut config = driver_config(&format!("postgres://{place}?{}", for_the_driver.join("&")))?;
        let (mode, tls) = tls.connector()?;
        config.ssl_mode(mode);
        Ok(Self { config, tls, schema, listens })
    }
}

fn driver_config(url: &str) -> Result<Config> {
    let mut config: Config = url.parse().map_err(|error: tokio_postgres::Error| {
        // The driver's other complaints quote the URL.
        let cause = error.source().map(ToString::to_string).filter(|cause| cause.starts_with("invalid value"));
        bad_url(cause.as_deref().unwrap_or("it has an option that is not known"))
    })?;
    if config.get_hosts().is_empty() {
        return Err(bad_url("it names no host"));
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("art");
    }
    Ok(config)
}

fn is_plain_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports();
        let place = |(index, host): (usize, &Host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                #[cfg(unix)]
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            }
        };
        let places: Vec<_> = self.config.get_hosts().iter().enumerate().map(place).collect();
        let database = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{}/{database}?schema={}", places.join(","), self.schema)
    }
}

#[cfg(test)]
mod tests {
    use art_core::ErrorKind;

    use super::*;

    #[test]
    fn a_url_prints_without_its_login() {
        let address =
            Address::parse("postgresql://app:p%40ss@a.test,[::1]:7/shop?schema=agents&listen=false\n").unwrap();
        assert_eq!(address.to_string(), "postgres://a.test:5432,[::1]:7/shop?schema=agents");
        assert_eq!((address.config.get_password(), address.listens), (Some(&b"p@ss"[..]), false));
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause_and_none_of_its_text() {
        for (url, cause) in [
            ("mysql://app:hidden@a.test", "does not begin"),
            ("postgres://app:a@hidden@a.test", "percent-encoded"),
            ("postgres://a.test/shop?password=a@hidden", "percent-encoded"),
            ("postgres://app:hidden", "`port`"),
            ("postgres://app:hidden@/shop", "no host"),
            ("postgres://a.test?password=a&hidden", "no value"),
            ("postgres://a.test?password=a&hidden=b", "not known"),
            ("postgres://a.test?schema=hidden%22", "schema's name"),
            ("postgres://a.test?sslmode=hidden", "sslmode is"),
            ("postgres://a.test?sslcert=hidden", "go together"),
        ] {
            let error = Address::parse(url).err().expect(url);
            assert_eq!(error.kind(), ErrorKind::InvalidConfig);
            assert!(error.message().contains(cause) && !format!("{error:?}").contains("hidden"), "{url}: {error}");
        }
    }
}
