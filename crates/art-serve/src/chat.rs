//! A thread as clients name it.
//!
//! Regenerating or editing forks a thread, and the client goes on using the same id. So an id stands for its newest
//! fork, on every route. The forks are numbered without gaps, and are found by their names.

use std::{sync::Arc, time::Duration};

use art_agent::Decision;
use art_core::{
    ErrorKind, Message, ThreadId, ToolSpec, TraceId,
    journal::{JournalExt, Suspension, ThreadSummary},
};
use art_host::{Delivery, Handle};
use http::StatusCode;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Caller, app::App, failure::Failure, input::check_id, view::Exchange};

/// No client's id holds it, so no client can name or make a fork.
const FORK_MARK: char = '~';

const STOP_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Chat {
    app: Arc<App>,
    pub(crate) id: ThreadId,
    /// Tells the forks from those of an earlier thread that had this id.
    created_at: u64,
    forks: u64,
    /// The newest fork, or the thread itself.
    pub(crate) head: ThreadSummary,
}

/// A user's message in a chat protocol.
pub(crate) struct Question {
    pub(crate) key: MessageKey,
    pub(crate) message: Message,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) context: Option<Value>,
    pub(crate) delivery: Option<Delivery>,
}

/// The id of a message's run: the client's id for it, and digests of its content and of the request's own id.
pub(crate) struct MessageKey(pub(crate) TraceId);

impl MessageKey {
    const DIGITS: usize = 12;

    pub(crate) fn new(chat: &str, id: &str, message: &Message, request: &str) -> Self {
        let content = digest(&serde_json::json!([chat, message]), Self::DIGITS);
        let request = digest(&request.into(), Self::DIGITS);
        Self(format!("{id}{FORK_MARK}{content}{request}").into())
    }

    /// The client's id in a key. A run that began elsewhere has just its own.
    pub(crate) fn client_id(key: &TraceId) -> &str {
        let parts = key.as_str().rsplit_once(FORK_MARK).filter(|(_, digests)| digests.len() == 2 * Self::DIGITS);
        parts.map_or(key.as_str(), |(id, _)| id)
    }

    pub(crate) fn has_content_of(&self, other: &TraceId) -> bool {
        let own = self.0.as_str();
        other.as_str().starts_with(&own[..own.len() - Self::DIGITS])
    }
}

impl Chat {
    /// The chat that a stored thread is a fork of, or the thread itself.
    pub(crate) fn id_of(thread: &ThreadId) -> &str {
        thread.as_str().split(FORK_MARK).next().unwrap_or_default()
    }

    /// The chat of a run that has a key and names none. A user's name and a key may hold anything, and an id may not.
    pub(crate) fn id_for_key(caller: &Caller, key: &TraceId) -> String {
        format!("key-{}", digest(&serde_json::json!([caller.user, key]), 32))
    }

    pub(crate) async fn existing(app: &Arc<App>, caller: &Caller, id: &str) -> Result<Self, Failure> {
        Self::find(app, caller, id).await?.ok_or_else(|| missing(id))
    }

    /// The chat that a request's `field` names, which may have no records yet.
    pub(crate) async fn open(app: &Arc<App>, caller: &Caller, field: &str, id: &str) -> Result<Self, Failure> {
        check_id(field, id)?;
        if id.contains([FORK_MARK, '/']) {
            return Err(Failure::in_field(field, "it cannot hold `~` or `/`"));
        }
        let new =
            || Self { app: app.clone(), id: id.into(), created_at: 0, forks: 0, head: ThreadSummary::new(id.into()) };
        Ok(Self::find(app, caller, id).await?.unwrap_or_else(new))
    }

    /// Another user's thread is an error, and the same one as for a thread that must exist and does not.
    async fn find(app: &Arc<App>, caller: &Caller, id: &str) -> Result<Option<Self>, Failure> {
        let Some(root) = app.journal().summary(&id.into()).await? else { return Ok(None) };
        if id.contains(FORK_MARK) || root.parent.is_some() || caller.user.is_some() && root.user != caller.user {
            return Err(missing(id));
        }
        let created_at = root.created_at.as_millis();
        let (mut chat, mut stride) = (Self { app: app.clone(), id: id.into(), created_at, forks: 0, head: root }, 1);
        while stride > 0 {
            match app.journal().summary(&chat.fork_id(chat.forks + stride)).await? {
                Some(fork) => {
                    chat.head = fork;
                    chat.forks += stride;
                    stride *= 2;
                }
                None => stride /= 2,
            }
        }
        Ok(Some(chat))
    }

    fn fork_id(&self, number: u64) -> ThreadId {
        format!("{}{FORK_MARK}{number}.{}", self.id, self.created_at).into()
    }

    pub(crate) fn app(&self) -> &Arc<App> {
        &self.app
    }

    pub(crate) fn is_new(&self) -> bool {
        self.head.records == 0
    }

    pub(crate) async fn send(&self, caller: &Caller, agent: &str, question: Question) -> Result<Handle, Failure> {
        let Question { key, message, tools, context, delivery } = question;
        let mut start = self.app.host.start(agent, message).thread(&self.head.id).key(key.0);
        for spec in tools {
            start = start.caller_tool(spec);
        }
        Ok(caller.sign(start.delivery(delivery.unwrap_or(self.app.delivery)), context).await?)
    }

    /// Sends `question` in place of the message of `replaced`, on a new fork. If it is refused, the chat stays as it is.
    pub(crate) async fn replace(
        &mut self,
        caller: &Caller,
        agent: &str,
        replaced: &Exchange,
        question: Question,
    ) -> Result<Handle, Failure> {
        let host = self.app.host.clone();
        let Some(seq) = replaced.began_at else {
            return Err(Failure::new(
                StatusCode::CONFLICT,
                "that message still waits for its turn; stop the run first",
            ));
        };
        let (old, new) = (host.threads().get(&self.head.id), self.fork_id(self.forks + 1));
        let fork = match replaced.has_own_run {
            true => old.fork_before(new, seq).await,
            false => old.fork(new, Some(seq - 1)).await,
        };
        let fork = fork.map_err(|error| match error.kind() {
            ErrorKind::InvalidState => {
                Failure::new(StatusCode::CONFLICT, "that message came while a call was open, and cannot be replaced")
            }
            ErrorKind::Conflict => {
                Failure::new(StatusCode::CONFLICT, "the chat has just been changed elsewhere; load it again")
            }
            _ => error.into(),
        })?;
        let old = std::mem::replace(&mut self.head, ThreadSummary::new(fork.id().clone()));
        let sent = self.send(caller, agent, question).await;
        match sent {
            // Nobody would see what the old thread still did.
            Ok(_) => drop(self.stop_everything(&old).await?),
            Err(_) => drop(fork.delete().await?),
        }
        sent
    }

    /// Empties the inbox, and cancels the open run.
    async fn stop_everything(&self, thread: &ThreadSummary) -> Result<Option<Handle>, Failure> {
        for id in thread.inbox() {
            self.app.host.withdraw(&thread.id, id).await?;
        }
        Ok(self.app.host.stop(&thread.id).await?)
    }

    pub(crate) async fn open_waits(&self) -> Result<Vec<Suspension>, Failure> {
        if !self.head.has_open_run() {
            return Ok(Vec::new());
        }
        Ok(self.app.journal().suspensions(&self.head.id).await?)
    }

    /// Stores all of the answers or, if one does not fit, none. One that has come too late is passed over.
    pub(crate) async fn answer(&self, answers: Vec<(&Suspension, Decision)>) -> Result<(), Failure> {
        answers.iter().try_for_each(|(wait, decision)| wait.check(decision))?;
        for (wait, decision) in answers {
            let Err(error) = self.app.host.decide(&self.head.id, &wait.id, decision).await else { continue };
            if self.open_waits().await?.iter().any(|open| open.id == wait.id) {
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// The newest fork goes first, so that a kill half-way leaves no gap.
    pub(crate) async fn delete(self) -> Result<(), Failure> {
        if let Some(run) = self.stop_everything(&self.head).await? {
            // If it takes longer, the thread is refused as busy.
            drop(tokio::time::timeout(STOP_WAIT, run.result()).await);
        }
        for id in (1..=self.forks).rev().map(|number| self.fork_id(number)).chain([self.id.clone()]) {
            self.app.host.threads().get(id).delete().await?;
        }
        Ok(())
    }
}

fn digest(value: &Value, digits: usize) -> String {
    Sha256::digest(value.to_string())[..digits / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn missing(id: &str) -> Failure {
    Failure::new(StatusCode::NOT_FOUND, format!("there is no thread {id}"))
}
