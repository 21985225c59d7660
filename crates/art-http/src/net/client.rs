//! The shared clients.
//!
//! A connection is driven by a task of the runtime that opened it, and would hang or break under a caller from another
//! runtime once its own stops. So each runtime has its own clients, which go when it does.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use reqwest::{Client, ClientBuilder, redirect::Policy, retry};
use tokio::runtime::{Handle, Id};

use super::{Target, drain::Drains};
use crate::failure::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_HOSTS: usize = 1024;

static RUNTIMES: LazyLock<Mutex<HashMap<Id, Shared>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Shared {
    clients: HashMap<Route, Client>,
    hosts: HashMap<String, Arc<Host>>,
}

/// The way to one scheme, host and port.
pub(super) struct Host {
    pub(super) client: Client,
    pub(super) drains: Drains,
    runtime: Id,
    route: Route,
    is_retired: AtomicBool,
}

/// The host that a target was first reached by, so that later calls from that runtime take no lock.
#[derive(Clone, Default)]
pub(super) struct FirstHost(OnceLock<(Id, Weak<Host>)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Route {
    proxy: bool,
    /// Whether the system's certificates are loaded, which takes milliseconds and fails where there are none.
    roots: bool,
}

impl Host {
    pub(super) fn of(target: &Target) -> Result<Arc<Self>> {
        let runtime = Handle::try_current()
            .map_err(|_| Error::new(ErrorKind::InvalidState, "an HTTP call must be made inside a tokio runtime"))?;
        let first = &target.first_host.0;
        if let Some((first_runtime, host)) = first.get()
            && *first_runtime == runtime.id()
            && let Some(host) = host.upgrade()
            && !host.is_retired.load(Relaxed)
        {
            return Ok(host);
        }
        let known = runtimes().get(&runtime.id()).and_then(|shared| shared.hosts.get(target.origin()).cloned());
        let host = match known {
            Some(host) => host,
            None => Self::add(&runtime, target)?,
        };
        first.get_or_init(|| (runtime.id(), Arc::downgrade(&host)));
        Ok(host)
    }

    /// Sends later requests over a new connection, and leaves those under way alone.
    ///
    /// An HTTP/2 connection outlives a request that is given up, so one that has died silently would get every retry.
    /// Only a new client is sure to open another. Pings would find out too, but they end the healthy calls of a server
    /// that is slow to answer them or that limits them.
    pub(super) fn retire(&self) {
        let mut runtimes = runtimes();
        if !self.is_retired.swap(true, Relaxed)
            && let Some(shared) = runtimes.get_mut(&self.runtime)
        {
            shared.clients.remove(&self.route);
            shared.hosts.retain(|_, host| !host.is_retired.load(Relaxed));
        }
    }

    fn add(runtime: &Handle, target: &Target) -> Result<Arc<Self>> {
        // A client is filed under its best route, even if it had to be built with a later one.
        let route = routes(target.is_loopback(), target.is_https())[0];
        let known = runtimes().get(&runtime.id()).and_then(|shared| shared.clients.get(&route).cloned());
        let client = match known {
            Some(client) => client,
            None => new_client(target, |builder| builder)?,
        };

        let mut runtimes = runtimes();
        let is_new_runtime = !runtimes.contains_key(&runtime.id());
        let shared = runtimes.entry(runtime.id()).or_default();
        let client = shared.clients.entry(route).or_insert(client).clone();
        if shared.hosts.len() >= MOST_HOSTS {
            shared.hosts.clear();
        }
        let host = shared.hosts.entry(target.origin().into());
        let new = Self { client, drains: Drains::default(), runtime: runtime.id(), route, is_retired: false.into() };
        let host = host.or_insert_with(|| Arc::new(new)).clone();
        // A runtime that is shutting down drops a new task at once, and this one's guard takes the lock.
        drop(runtimes);
        if is_new_runtime {
            let guard = ForgetRuntime(runtime.id());
            runtime.spawn(async move {
                let _guard = guard;
                std::future::pending::<()>().await;
            });
        }
        Ok(host)
    }
}

struct ForgetRuntime(Id);

impl Drop for ForgetRuntime {
    fn drop(&mut self) {
        let shared = runtimes().remove(&self.0);
        drop(shared);
    }
}

fn runtimes() -> MutexGuard<'static, HashMap<Id, Shared>> {
    RUNTIMES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn new_client(target: &Target, adjust: impl Fn(ClientBuilder) -> ClientBuilder) -> Result<Client> {
    let routes = routes(target.is_loopback(), target.is_https());
    first_that_builds(&routes, |route| adjust(builder(route)).build().map_err(|error| root_cause(&error)))
}

/// The ways to build a client, best first. Plain HTTP needs certificates only to reach a proxy.
fn routes(loopback: bool, https: bool) -> Vec<Route> {
    let direct = Route { proxy: false, roots: https };
    match (loopback, https) {
        (true, _) => vec![direct],
        (false, true) => vec![Route { proxy: true, roots: true }, direct],
        (false, false) => vec![Route { proxy: true, roots: true }, Route { proxy: true, roots: false }, direct],
    }
}

/// Reading the system's proxy settings can panic in a sandbox, so a panic counts as a failure.
fn first_that_builds<C>(routes: &[Route], build: impl Fn(Route) -> Result<C, String>) -> Result<C> {
    let mut reason = String::new();
    for &route in routes {
        match catch_unwind(AssertUnwindSafe(|| build(route))).unwrap_or_else(|_| Err("it panicked".into())) {
            Ok(client) => return Ok(client),
            Err(failure) => reason = failure,
        }
        tracing::warn!(?route, reason, "an HTTP client could not be built");
    }
    let message = format!(
        "no HTTP client could be built: {reason}; install CA certificates, or check that SSL_CERT_FILE names a PEM file of them"
    );
    Err(Error::new(ErrorKind::InvalidConfig, message))
}

fn builder(route: Route) -> ClientBuilder {
    let mut builder = Client::builder().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    // Another crate may turn on reqwest's compression features, which would ask for compression and break byte ranges.
    builder = builder.no_gzip().no_brotli().no_zstd().no_deflate();
    if !route.roots {
        // reqwest copies each request in case HTTP/2 refuses it, and that is only spoken over TLS.
        builder = builder.retry(retry::never().max_retries_per_request(0));
    }
    if !route.proxy {
        builder = builder.no_proxy();
    }
    #[cfg(feature = "tls")]
    if !route.roots {
        builder = builder.tls_certs_only([]);
    }
    builder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_or_panic_falls_back_to_no_proxy() {
        let fails = |route: Route| if route.proxy { Err("bad proxy".into()) } else { Ok(route) };
        let panics = |route: Route| if route.proxy { panic!("no system settings") } else { Ok(route) };
        let direct = Ok(Route { proxy: false, roots: true });
        assert_eq!(first_that_builds(&routes(false, true), fails), direct);
        assert_eq!(first_that_builds(&routes(false, true), panics), direct);
        let error = first_that_builds::<()>(&routes(false, true), |_| Err("no roots".into())).unwrap_err();
        assert!(error.message().contains("no roots"), "{error}");
    }

    #[test]
    fn loopback_has_no_route_through_a_proxy() {
        assert!([true, false].into_iter().flat_map(|https| routes(true, https)).all(|route| !route.proxy));
    }

    #[test]
    fn clients_go_with_their_runtime() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (id, target) = (runtime.handle().id(), Target::parse("http://127.0.0.1:1").unwrap());
        let [first, second] = runtime.block_on(async { [(); 2].map(|()| Host::of(&target).unwrap()) });
        assert!(Arc::ptr_eq(&first, &second) && runtimes().contains_key(&id));
        drop(runtime);
        assert!(!runtimes().contains_key(&id));
    }

    #[tokio::test]
    async fn the_list_of_hosts_starts_afresh_when_it_is_full() {
        let host = |port: usize| Host::of(&Target::parse(&format!("http://127.0.0.1:{port}")).unwrap()).unwrap();
        let first = host(1);
        (2..=MOST_HOSTS).for_each(|port| drop(host(port)));
        assert!(Arc::ptr_eq(&first, &host(1)));
        (1..10 * MOST_HOSTS).for_each(|port| drop(host(port)));
        assert!(!Arc::ptr_eq(&first, &host(1)) && runtimes()[&Handle::current().id()].hosts.len() <= MOST_HOSTS);
    }
}
