//! A service's settings.

use std::{fmt, sync::Arc, time::Duration};

use art_core::{Result, Secret};
use art_host::{Delivery, Host};
use art_web::Access;
use http::request::Parts;

use crate::{
    Caller, Service,
    app::{App, Identify},
    limits::Limits,
};

const STREAMS_OF_A_USER: usize = 32;
const REQUESTS_OF_A_USER: u32 = 120;

/// Sets up a [`Service`].
#[must_use]
pub struct ServiceBuilder {
    host: Host,
    access: Access,
    identify: Option<Box<Identify>>,
    max_body_bytes: usize,
    max_streams: usize,
    max_streams_per_user: Option<usize>,
    requests_per_minute: Option<u32>,
    shows_thinking: bool,
    delivery: Delivery,
    grace: Duration,
}

impl ServiceBuilder {
    pub(crate) fn new(host: Host) -> Self {
        Self {
            host,
            access: Access::new("serve"),
            identify: None,
            max_body_bytes: 16 << 20,
            max_streams: 10_000,
            max_streams_per_user: None,
            requests_per_minute: None,
            shows_thinking: false,
            delivery: Delivery::Aside,
            grace: Duration::from_secs(20),
        }
    }

    /// Turns each request into its user. An [`Auth`](art_core::ErrorKind::Auth) error refuses it with status 401 and a
    /// [`Blocked`](art_core::ErrorKind::Blocked) one with 403, and the client reads their messages.
    ///
    /// Without it, whoever may use the service sees every thread.
    pub fn identify<F>(mut self, identify: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Caller>> + Send + 'static,
    {
        self.access.identifies_users = true;
        self.identify = Some(Box::new(move |request| Box::pin(identify(request))));
        self
    }

    /// Asks every client for this token, of at least 16 characters, as `Authorization: Bearer TOKEN`. The chat page
    /// shows a form for it.
    pub fn token(mut self, token: impl Into<Secret>) -> Self {
        self.access.token = Some(token.into());
        self
    }

    /// Also answers to this host name, given without a port. `localhost` need not be named.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.access.hosts.push(name.into());
        self
    }

    /// Lets the pages of another site send requests, such as `https://app.example`.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.access.origins.push(origin.into());
        self
    }

    /// Sends clients the model's hidden thinking, which may quote the system prompt. Off by default.
    pub fn show_thinking(mut self, shows: bool) -> Self {
        self.shows_thinking = shows;
        self
    }

    /// What a chat's message does while its thread is busy or waits, unless its request says. By default it is queued
    /// behind a run at work, and answered [aside](Delivery::Aside) while one waits.
    pub fn delivery(mut self, delivery: Delivery) -> Self {
        self.delivery = delivery;
        self
    }

    /// The largest request body; 16 MiB by default.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.max_body_bytes = bytes;
        self
    }

    /// How many event streams may be open; 10,000 by default.
    pub fn max_streams(mut self, streams: usize) -> Self {
        self.max_streams = streams;
        self
    }

    /// How many of them one user may have. The default is 32 with [`identify`](Self::identify), and else no limit.
    pub fn max_streams_per_user(mut self, streams: usize) -> Self {
        self.max_streams_per_user = Some(streams);
        self
    }

    /// How many requests that change something one user may make in a minute. The default is 120 with
    /// [`identify`](Self::identify), and else no limit.
    pub fn requests_per_minute(mut self, requests: u32) -> Self {
        self.requests_per_minute = Some(requests);
        self
    }

    /// How long a [`Server`](crate::Server) that is stopped gives the runs in hand; 20 seconds by default.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Fails if the token is too short, or a host or origin is misspelt.
    pub fn build(self) -> Result<Service> {
        self.access.check()?;
        let has_users = self.identify.is_some();
        let limits = Limits::new(
            self.max_streams,
            self.max_streams_per_user.or(has_users.then_some(STREAMS_OF_A_USER)),
            self.requests_per_minute.or(has_users.then_some(REQUESTS_OF_A_USER)),
        );
        let Self { host, access, identify, max_body_bytes, shows_thinking, delivery, grace, .. } = self;
        let limits = Arc::new(limits);
        Ok(Service::new(App { host, access, identify, limits, max_body_bytes, shows_thinking, delivery, grace }))
    }
}

impl fmt::Debug for ServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceBuilder").field("host", &self.host).finish_non_exhaustive()
    }
}
