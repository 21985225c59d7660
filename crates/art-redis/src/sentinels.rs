//! Keeps asking a service's sentinels where its primary is.
//!
//! The `redis` crate's Sentinel client asks only after a failure, and takes the first answer. That would leave a link
//! on a replaced primary for as long as it hangs, or takes writes that are then thrown away.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use futures_util::future::join_all;
use redis::{ConnectionAddr, ConnectionInfo};
use tokio::sync::watch;

use crate::{connection::Connection, location::Service};

const ASK_EVERY: Duration = Duration::from_millis(250);
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);

/// `None` until the sentinels have been asked. An error only until one has named a primary.
type Finding = Option<Result<ConnectionInfo>>;

pub(crate) struct Sentinels {
    service: Arc<Service>,
    findings: Mutex<Option<watch::Receiver<Finding>>>,
}

/// What one sentinel says.
struct Answer {
    /// Grows with each failover.
    epoch: u64,
    host: String,
    port: u16,
}

impl Sentinels {
    pub(crate) fn new(service: Service) -> Self {
        Self { service: Arc::new(service), findings: Mutex::default() }
    }

    pub(crate) async fn primary(&self) -> Result<ConnectionInfo> {
        let finding = self.findings().wait_for(Option::is_some).await.ok().and_then(|finding| finding.clone());
        finding.unwrap_or_else(|| Err(Error::new(ErrorKind::Connection, format!("the watch on {self} has ended"))))
    }

    /// Returns when the primary is no longer at `address`, or the watch has ended with its runtime.
    pub(crate) async fn replaced(&self, address: &ConnectionAddr) {
        let is_elsewhere = |finding: &Finding| matches!(finding, Some(Ok(primary)) if primary.addr() != address);
        let _ = self.findings().wait_for(is_elsewhere).await;
    }

    fn findings(&self) -> watch::Receiver<Finding> {
        let mut findings = self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        findings.take_if(|findings| findings.has_changed().is_err());
        let start_watching = || {
            let (sender, receiver) = watch::channel(None);
            tokio::spawn(keep_asking(self.service.clone(), sender));
            receiver
        };
        findings.get_or_insert_with(start_watching).clone()
    }
}

async fn keep_asking(service: Arc<Service>, findings: watch::Sender<Finding>) {
    let sentinels: Vec<_> = service.sentinels.iter().map(|info| Connection::new(info.clone(), REPLY_TIMEOUT)).collect();
    let mut known = None;
    while !findings.is_closed() {
        match ask_all(&sentinels, &service.name).await.map(|answer| locate(&service.primary, answer)) {
            Ok(primary) if known.as_ref() != Some(primary.addr()) => {
                if let Some(old) = known.replace(primary.addr().clone()) {
                    tracing::warn!(service = service.name, %old, new = %primary.addr(), "Redis has a new primary");
                }
                findings.send_replace(Some(Ok(primary)));
            }
            Err(error) if known.is_none() => {
                findings.send_replace(Some(Err(error)));
            }
            // The primary works without its sentinels.
            Ok(_) | Err(_) => {}
        }
        tokio::time::sleep(ASK_EVERY).await;
    }
}

/// The newest answer, since a sentinel that was cut off still names the old primary.
async fn ask_all(sentinels: &[Connection], service: &str) -> Result<Answer> {
    let replies = join_all(sentinels.iter().map(|sentinel| ask(sentinel, service))).await;
    let errors: Vec<Error> = replies.iter().filter_map(|reply| reply.as_ref().err().cloned()).collect();
    replies.into_iter().flatten().max_by_key(|answer| answer.epoch).ok_or_else(|| no_answer(service, &errors))
}

async fn ask(sentinel: &Connection, service: &str) -> Result<Answer> {
    let mut questions = redis::pipe();
    // The first reply has an address too, but it stays the old one until every replica has followed the new.
    questions.cmd("SENTINEL").arg("MASTER").arg(service).cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service);
    let questions = &questions;
    let (state, (host, port)): (HashMap<String, String>, _) =
        sentinel.send(|mut manager| async move { questions.query_async(&mut manager).await }).await?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or_default();
    Ok(Answer { epoch, host, port })
}

fn no_answer(service: &str, errors: &[Error]) -> Error {
    let causes: Vec<_> = errors.iter().map(Error::message).collect();
    let message = format!("no sentinel names the primary of `{service}`: {}", causes.join("; "));
    if errors.iter().any(|error| error.kind() == ErrorKind::Auth) {
        Error::new(ErrorKind::Auth, format!("{message} (a sentinel's is the option `sentinel_password`)"))
    } else if errors.iter().any(Error::is_transient) {
        Error::new(ErrorKind::Connection, message).with_transient(true)
    } else {
        Error::new(ErrorKind::InvalidConfig, message)
    }
}

fn locate(primary: &ConnectionInfo, Answer { host, port, .. }: Answer) -> ConnectionInfo {
    let address = match primary.addr() {
        ConnectionAddr::TcpTls { .. } => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
        _ => ConnectionAddr::Tcp(host, port),
    };
    primary.clone().set_addr(address)
}

impl fmt::Display for Sentinels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.service.sentinels.iter().map(|sentinel| sentinel.addr().to_string()).collect();
        write!(f, "{}/{}", addresses.join(","), self.service.name)
    }
}
