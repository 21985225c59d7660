//! Plain downloads.

use std::{fmt, ops::Deref, time::Duration};

use art_core::{Error, Result, Secret};
use reqwest::{
    Method,
    header::{ACCEPT_ENCODING, HeaderMap, USER_AGENT},
};

use crate::{
    failure::{Redactor, USUAL_KINDS},
    net::{ART_USER_AGENT, Head, Incoming, Outgoing, Target, Timeouts, UNCOMPRESSED, header_pair},
};

const DEFAULT_IDLE: Duration = Duration::from_secs(120);

/// A `GET` or `HEAD` request that follows up to ten redirects, though never from `https` to `http`.
///
/// ```no_run
/// # async fn resume() -> art_core::Result<()> {
/// let request = art_http::Fetch::get("https://files.example/model.gguf").with_header("range", "bytes=1024-");
/// let mut response = request.send().await?.successful().await?;
/// while let Some(chunk) = response.chunk().await? {
///     println!("{} more bytes", chunk.len());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Fetch {
    method: Method,
    url: Secret,
    headers: Vec<(String, String)>,
    secret_headers: Vec<(String, Secret)>,
    idle_timeout: Duration,
}

impl Fetch {
    /// A `GET` request.
    pub fn get(url: &str) -> Self {
        Self {
            method: Method::GET,
            url: url.into(),
            headers: Vec::new(),
            secret_headers: Vec::new(),
            idle_timeout: DEFAULT_IDLE,
        }
    }

    /// A `HEAD` request.
    pub fn head(url: &str) -> Self {
        Self { method: Method::HEAD, ..Self::get(url) }
    }

    /// Adds a header that goes to every host on the way, such as `range`.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a header that goes to the URL's own host alone, and never shows in an error.
    pub fn with_secret_header(mut self, name: &str, value: impl Into<Secret>) -> Self {
        self.secret_headers.push((name.into(), value.into()));
        self
    }

    /// Sets the longest silence, which is 120 seconds otherwise.
    pub fn with_idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Sends the request. A response of any status is `Ok`.
    pub async fn send(self) -> Result<Fetched> {
        let target = Target::parse(self.url.expose())?;
        let mut redactor = target.redactor();
        let mut public = HeaderMap::from_iter([(USER_AGENT, ART_USER_AGENT)]);
        for (name, value) in &self.headers {
            public.extend([header_pair(name, value)?]);
        }
        public.entry(ACCEPT_ENCODING).or_insert(UNCOMPRESSED);
        let mut headers = public.clone();
        if let Some(login) = target.basic_authorization() {
            headers.extend([header_pair("authorization", &login)?]);
        }
        for (name, value) in &self.secret_headers {
            redactor.hide_header(value.expose());
            let (name, value) = header_pair(name, value.expose())?;
            headers.insert(name, value);
        }
        let request = Outgoing {
            method: self.method,
            target: &target,
            headers: &headers,
            public_headers: Some(&public),
            body: None,
            timeouts: Timeouts::new(Some(self.idle_timeout), Some(Duration::MAX)),
        };
        let (head, incoming) = request.send().await.map_err(|error| redactor.clean(error))?;
        Ok(Fetched { target, head, incoming, redactor })
    }
}

/// The response to a [`Fetch`]. Its body has no limit: the caller knows how much to expect.
pub struct Fetched {
    target: Target,
    head: Head,
    incoming: Incoming,
    redactor: Redactor,
}

impl Fetched {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.head.status
    }

    /// A header of the response.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// A header of the first redirect on the way that has it.
    pub fn redirect_header(&self, name: &str) -> Option<&str> {
        self.head.redirects.iter().find_map(|headers| headers.get(name))?.to_str().ok()
    }

    /// This response if its status is 2xx, or else the error that its status and body stand for.
    pub async fn successful(self) -> Result<Self> {
        if (200..300).contains(&self.head.status) {
            return Ok(self);
        }
        let refusal = self.incoming.into_refusal(&self.target, &self.head, USUAL_KINDS).await;
        Err(located(&self.target, self.redactor.clean(refusal)))
    }

    /// The next bytes of the body, or `None` at its end. A body that breaks off is an error.
    pub async fn chunk(&mut self) -> Result<Option<impl Deref<Target = [u8]> + Send + Sync + use<>>> {
        self.incoming.chunk().await.map_err(|error| located(&self.target, error))
    }
}

fn located(target: &Target, error: Error) -> Error {
    error.map_message(|message| format!("{}: {message}", target.public()))
}

impl fmt::Debug for Fetched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fetched")
            .field("url", &self.target.public())
            .field("status", &self.head.status)
            .finish_non_exhaustive()
    }
}
