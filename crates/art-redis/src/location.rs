//! Reads a Redis URL. No error quotes any of it: in a mistyped URL, any part may be a piece of the password.

use art_core::{Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;
use redis::{ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};
use url::Url;

const SENTINEL_PORT: u16 = 26379;

/// Where a URL says that Redis is.
pub(crate) enum Location {
    Server(ConnectionInfo),
    Service(Service),
}

/// A primary that sentinels know by name.
pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) sentinels: Vec<ConnectionInfo>,
    /// How to connect to the primary, but for its host and port.
    pub(crate) primary: ConnectionInfo,
}

pub(crate) fn parse(url: &str) -> Result<Location> {
    match url.split_once("://") {
        Some(("redis+sentinel", rest)) => parse_service("redis", rest).map(Location::Service),
        Some(("rediss+sentinel", rest)) => parse_service("rediss", rest).map(Location::Service),
        _ => url.into_connection_info().map(Location::Server).map_err(|error| bad_server(error.category())),
    }
}

/// The `url` crate takes one host, so the URL is cut into one for the primary and one for each sentinel.
fn parse_service(scheme: &str, rest: &str) -> Result<Service> {
    let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, database) = path.split_once('/').unwrap_or((path, ""));
    if path.contains('@') || rest.contains('#') {
        return Err(bad_service("a password's `/`, `?` and `#` must be percent-encoded"));
    }
    if name.is_empty() {
        return Err(bad_service("it names no service"));
    }
    let primary = format!("{scheme}://{login}@localhost/{database}")
        .into_connection_info()
        .map_err(|_| bad_service("its login or database number cannot be read"))?;
    let sentinel_login = parse_options(options)?;
    let mut sentinels = Vec::new();
    for host in hosts.split(',') {
        let sentinel = parse_host(scheme, host).ok_or_else(|| bad_service("a sentinel's address cannot be read"))?;
        sentinels.push(sentinel.set_redis_settings(sentinel_login.clone()));
    }
    Ok(Service { name: decode(name)?, sentinels, primary })
}

fn parse_host(scheme: &str, host: &str) -> Option<ConnectionInfo> {
    let mut url = Url::parse(&format!("{scheme}://{host}")).ok()?;
    url.set_port(url.port().or(Some(SENTINEL_PORT))).ok()?;
    url.into_connection_info().ok()
}

fn parse_options(options: &str) -> Result<RedisConnectionInfo> {
    let mut login = RedisConnectionInfo::default();
    for option in options.split('&').filter(|option| !option.is_empty()) {
        login = match option.split_once('=') {
            Some(("sentinel_username", user)) => login.set_username(decode(user)?),
            Some(("sentinel_password", password)) => login.set_password(decode(password)?),
            _ => return Err(bad_service("its only options are sentinel_username and sentinel_password")),
        };
    }
    Ok(login)
}

fn decode(text: &str) -> Result<String> {
    percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| bad_service("it is not UTF-8"))
}

fn bad_server(cause: &str) -> Error {
    bad_url(cause, "redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, or redis+sentinel:// for Sentinel")
}

fn bad_service(cause: &str) -> Error {
    bad_url(
        cause,
        "redis+sentinel://[USER:PASSWORD@]HOST[:PORT],HOST[:PORT]/SERVICE[/DB], or rediss+sentinel:// for TLS",
    )
}

fn bad_url(cause: &str, form: &str) -> Error {
    Error::new(ErrorKind::InvalidConfig, format!("the Redis URL is not valid ({cause}); write {form}"))
}

#[cfg(test)]
mod tests {
    use redis::ConnectionAddr;

    use super::*;

    #[test]
    fn every_part_of_a_sentinel_url_is_read() {
        let url = "rediss+sentinel://app:p%2Fw@a.test,[::1]:7/jobs/3?sentinel_username=eye&sentinel_password=a+b%26";
        let Ok(Location::Service(service)) = parse(url) else { panic!("it is a service") };
        let primary = service.primary.redis_settings();
        assert_eq!(service.name, "jobs");
        assert_eq!((primary.username(), primary.password(), primary.db()), (Some("app"), Some("p/w"), 3));
        let addresses: Vec<_> = service.sentinels.iter().map(|sentinel| sentinel.addr().to_string()).collect();
        assert_eq!(addresses, ["a.test:26379", "::1:7"]);
        for sentinel in &service.sentinels {
            let login = sentinel.redis_settings();
            assert_eq!((login.username(), login.password(), login.db()), (Some("eye"), Some("a+b&"), 0));
            assert!(matches!(sentinel.addr(), ConnectionAddr::TcpTls { insecure: false, .. }));
        }
        assert!(matches!(service.primary.addr(), ConnectionAddr::TcpTls { insecure: false, .. }));
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause_and_none_of_its_text() {
        for (url, cause) in [
            ("http://:hidden@a.test", "write redis://"),
            ("redis+sentinel://:hidden@a.test", "no service"),
            ("redis+sentinel://:hidden@a.test,/jobs", "address"),
            ("redis+sentinel://:hidden@a.test:port/jobs", "address"),
            ("redis+sentinel://:hidden@a.test/jobs/first", "database"),
            ("redis+sentinel://app:1/hidden@a.test", "percent-encoded"),
            ("redis+sentinel://a.test/jobs?sentinel_password=a&hidden", "options"),
        ] {
            let error = parse(url).err().expect(url);
            assert_eq!(error.kind(), ErrorKind::InvalidConfig);
            assert!(error.message().contains(cause) && !format!("{error:?}").contains("hidden"), "{url}: {error}");
        }
    }
}
