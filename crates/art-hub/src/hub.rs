//! What the hub shows, and its routes.

use std::{fmt, net::SocketAddr, sync::Arc};

use art_core::{Result, journal::Journal};
use art_queue::Client;
use axum::{
    Router, middleware,
    response::Redirect,
    routing::{get, post},
};

use crate::{
    Access, Server, assets, health, login, overview, queue,
    respond::{Failure, explain_failures},
    server::guarded,
    threads,
};

/// The diagnostics pages, their JSON under `/api`, `/healthz` and `/metrics`.
#[derive(Clone, Default)]
pub struct Hub {
    pub(crate) journals: Vec<(String, Arc<dyn Journal>)>,
    pub(crate) queue: Option<Client>,
    /// The name of the journal that the queue's workers write.
    pub(crate) queue_journal: Option<String>,
}

impl Hub {
    /// A hub that shows nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shows the threads of `journal` under `name`, in place of any earlier journal of that name. The first journal
    /// is the front page.
    pub fn with_journal(mut self, name: impl Into<String>, journal: impl Journal + 'static) -> Self {
        let name = name.into();
        self.journals.retain(|(known, _)| *known != name);
        self.journals.push((name, Arc::new(journal)));
        self
    }

    /// Shows the jobs and workers of `queue`.
    pub fn with_queue(self, queue: Client) -> Self {
        Self { queue: Some(queue), ..self }
    }

    /// Like [`with_journal`](Self::with_journal), for the journal that the queue's workers write: jobs link to its
    /// threads, and a decision on one of them puts its job back on the queue.
    pub fn with_queue_journal(self, name: impl Into<String>, journal: impl Journal + 'static) -> Self {
        let name = name.into();
        Self { queue_journal: Some(name.clone()), ..self.with_journal(name, journal) }
    }

    /// Takes the port. An address other than loopback is refused unless `access` has a token.
    pub async fn bind(self, address: SocketAddr, access: Access) -> Result<Server> {
        let access = Arc::new(access);
        let routes = Router::new()
            .route("/", get(async || Redirect::to("/threads")))
            .route("/healthz", get(health::check))
            .route("/metrics", get(health::metrics))
            .route("/threads/{journal}/{thread}/records/{seq}/pictures/{index}", get(threads::picture))
            .merge(data_routes(""))
            .merge(data_routes("/api"))
            .with_state(Arc::new(self))
            .route("/login", get(login::show).post(login::submit).with_state(Arc::clone(&access)))
            .route("/logout", post(login::sign_out).with_state(Arc::clone(&access)))
            .merge(assets::routes())
            .fallback(async || Failure::not_found("there is no page at this address"));
        Server::bind(address, &access, guarded(routes, &access).layer(middleware::from_fn(explain_failures))).await
    }

    /// The queue whose workers run the threads of `journal`, if any does.
    pub(crate) fn queue_of(&self, journal: &str) -> Option<&Client> {
        self.queue.as_ref().filter(|_| self.queue_journal.as_deref() == Some(journal))
    }

    pub(crate) fn journal(&self, name: &str) -> Result<&dyn Journal, Failure> {
        self.shared_journal(name).map(|journal| &**journal)
    }

    /// The journal of that name, or without one all of them.
    pub(crate) fn journals_named<'a>(
        &'a self,
        name: Option<&'a str>,
    ) -> Result<Vec<(&'a str, &'a dyn Journal)>, Failure> {
        match name {
            Some(name) => Ok(vec![(name, self.journal(name)?)]),
            None => Ok(self.journals.iter().map(|(name, journal)| (name.as_str(), &**journal)).collect()),
        }
    }

    pub(crate) fn shared_journal(&self, name: &str) -> Result<&Arc<dyn Journal>, Failure> {
        let found = self.journals.iter().find(|(known, _)| known == name);
        found.map(|(_, journal)| journal).ok_or_else(|| Failure::not_found(format!("there is no journal {name}")))
    }
}

/// Each of these is a page, and JSON under `/api`.
fn data_routes(prefix: &str) -> Router<Arc<Hub>> {
    let routes = [
        ("/threads", get(threads::list)),
        ("/threads/{journal}", get(threads::list)),
        ("/threads/{journal}/{thread}", get(threads::timeline)),
        ("/threads/{journal}/{thread}/calls/{seq}", get(threads::prompt)),
        ("/threads/{journal}/{thread}/records/{seq}", get(threads::record)),
        ("/threads/{journal}/{thread}/decision", post(threads::decide)),
        ("/threads/{journal}/{thread}/fork", post(threads::fork)),
        ("/waiting", get(threads::waiting)),
        ("/overview", get(overview::overview)),
        ("/jobs", get(queue::jobs)),
        ("/jobs/{job}", get(queue::job)),
        ("/jobs/{job}/cancel", post(queue::cancel)),
        ("/jobs/{job}/retry", post(queue::retry)),
        ("/workers", get(queue::workers)),
    ];
    let mut router = Router::new();
    for (path, route) in routes {
        router = router.route(&format!("{prefix}{path}"), route);
    }
    router
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let journals: Vec<_> = self.journals.iter().map(|(name, _)| name).collect();
        f.debug_struct("Hub").field("journals", &journals).field("queue", &self.queue).finish_non_exhaustive()
    }
}
