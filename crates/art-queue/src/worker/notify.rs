//! Telling others of a stored result: the job's callback, and Savant's Blackboard.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use reqwest::{StatusCode, header::CONTENT_TYPE, redirect::Policy};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::{Host, Url};

use super::{
    envelope::text_field,
    outcome::{JobInfo, Outcome},
};
use crate::JobStatus;

const MOST_DELIVERIES: usize = 256;
const BLACKBOARD_TIMEOUT: Duration = Duration::from_secs(3);
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(5);
const CALLBACK_PAUSES: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];

pub(super) struct Notifier {
    callback_hosts: Option<Vec<String>>,
    blackboard: Option<Url>,
    deliveries: Arc<Semaphore>,
    /// By whether they speak TLS and whether they stay on this machine. Each is built when first needed.
    clients: [[OnceLock<reqwest::Result<reqwest::Client>>; 2]; 2],
}

impl Notifier {
    pub(super) fn new(callback_hosts: Option<Vec<String>>, savant_hub: Option<&str>) -> Result<Self> {
        let refuse = |why: String| Error::new(ErrorKind::InvalidConfig, why);
        if let Some(host) = callback_hosts.iter().flatten().find(|host| host.contains('/')) {
            return Err(refuse(format!("`{host}` is no callback host; write HOST, HOST:PORT or *.DOMAIN")));
        }
        let blackboard = savant_hub.map(|hub| {
            web_url(&format!("{}/blackboard/events", hub.trim().trim_end_matches('/')))
                .ok_or_else(|| refuse("the URL of Savant's hub must be an http:// or https:// URL".into()))
        });
        let deliveries = Arc::new(Semaphore::new(MOST_DELIVERIES));
        Ok(Self { callback_hosts, blackboard: blackboard.transpose()?, deliveries, clients: Default::default() })
    }

    pub(super) fn callback_of(&self, envelope: &Value) -> Result<Option<Url>> {
        text_field(envelope, "callback_url")?.map(|url| self.allowed_callback(url)).transpose()
    }

    fn allowed_callback(&self, text: &str) -> Result<Url> {
        let refuse = |why: String| Error::new(ErrorKind::InvalidRequest, why);
        let url = web_url(text).ok_or_else(|| refuse("`callback_url` must be an http:// or https:// URL".into()))?;
        if self.callback_hosts.as_ref().is_some_and(|hosts| !hosts.iter().any(|host| admits(host, &url))) {
            let origin = url.origin().ascii_serialization();
            return Err(refuse(format!("{origin} is not among the callback hosts that this worker allows")));
        }
        Ok(url)
    }

    pub(super) fn blackboard_post(&self, job: &JobInfo, outcome: &Outcome) -> Option<String> {
        let payload = &job.envelope["payload"];
        let session = Some(&payload["blackboard_session_id"]).filter(|id| !id.is_null() && *id != "")?;
        if self.blackboard.is_none() || outcome.status != JobStatus::Ok || outcome.text("tool_name").is_some() {
            return None;
        }
        // A reaction without text has chosen to stay silent.
        let reasoning = outcome.text("reasoning").filter(|_| payload["is_reaction"] != true);
        let text = outcome.text("final_text").or(reasoning)?;
        let names = [&payload["agent_name"], &payload["persona"]["name"]];
        let actor = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()).unwrap_or("agent");
        let event = json!({
            "session_id": session, "type": "result_emitted", "actor_id": actor, "actor_type": "agent",
            "visibility": "public",
            "payload": {"text": text, "job_id": job.id, "correlation_id": payload["correlation_id"]},
        });
        Some(json!({"event": event}).to_string())
    }

    pub(super) async fn reserve(&self) -> Option<OwnedSemaphorePermit> {
        self.deliveries.clone().acquire_owned().await.ok()
    }

    pub(super) fn try_reserve(&self) -> Option<OwnedSemaphorePermit> {
        self.deliveries.clone().try_acquire_owned().ok()
    }

    pub(super) async fn post_to_blackboard(&self, post: String) -> Result<()> {
        match &self.blackboard {
            Some(url) => self.post(url, post, BLACKBOARD_TIMEOUT).await,
            None => Ok(()),
        }
    }

    /// Checks `url` again, since a callback may come from a client or from a worker with other settings.
    pub(super) async fn call_back(&self, url: &str, result: &str) -> Result<()> {
        let url = self.allowed_callback(url)?;
        for pause in CALLBACK_PAUSES {
            match self.post(&url, result.to_owned(), CALLBACK_TIMEOUT).await {
                Err(error) if error.is_transient() => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
        }
        self.post(&url, result.to_owned(), CALLBACK_TIMEOUT).await
    }

    /// Errors name the origin alone, since the rest of a URL may hold a token.
    async fn post(&self, url: &Url, body: String, timeout: Duration) -> Result<()> {
        let failure = |kind, why: &dyn std::fmt::Display| {
            Error::new(kind, format!("{}: {why}", url.origin().ascii_serialization()))
        };
        let client = self.client(url).as_ref().map_err(|error| failure(ErrorKind::InvalidConfig, error))?;
        let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body).timeout(timeout);
        let response = request.send().await.map_err(|error| {
            let why = if error.is_timeout() { "it did not answer in time" } else { "it cannot be reached" };
            failure(ErrorKind::Connection, &why)
        })?;
        match response.status() {
            status if status.is_success() => Ok(()),
            status @ (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => {
                Err(failure(ErrorKind::Overloaded, &status))
            }
            status if status.is_server_error() => Err(failure(ErrorKind::Server, &status)),
            status => Err(failure(ErrorKind::InvalidRequest, &status)),
        }
    }

    fn client(&self, url: &Url) -> &reqwest::Result<reqwest::Client> {
        let is_tls = url.scheme() == "https";
        let is_local = is_loopback(url);
        self.clients[usize::from(is_tls)][usize::from(is_local)].get_or_init(|| {
            // A redirect would lead past the list of callback hosts.
            let builder = reqwest::Client::builder().redirect(Policy::none());
            // An HTTP/2 connection that has gone silent would get every retry.
            let builder = builder.http1_only();
            let builder = if is_tls { builder } else { builder.tls_certs_only([]) };
            let builder = if is_local { builder.no_proxy() } else { builder };
            builder.build()
        })
    }
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn admits(pattern: &str, url: &Url) -> bool {
    let pattern = pattern.trim().to_ascii_lowercase();
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    [host, &with_port].iter().any(|name| match pattern.strip_prefix('*') {
        Some(domain) => domain.starts_with('.') && url.domain().is_some() && name.ends_with(domain),
        None => *name == pattern,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_list_admits_only_what_it_names() {
        let hosts = ["Hub.test", "app.test:8443", "*.corp.test"].map(String::from);
        let notifier = Notifier::new(Some(hosts.into()), None).unwrap();
        let allows = |url: &str| notifier.callback_of(&json!({"callback_url": url})).is_ok();
        for url in ["http://hub.test:9999/x", "https://app.test:8443", "https://a.b.CORP.test"] {
            assert!(allows(url), "{url}");
        }
        let others =
            ["https://app.test", "http://hub.test@other.test", "http://notcorp.test", "http://hub.test.other.test"];
        for url in others.into_iter().chain(["ftp://hub.test", "hub.test"]) {
            assert!(!allows(url), "{url}");
        }
    }
}
