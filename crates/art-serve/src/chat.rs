//! A thread as clients name it.
//!
//! Regenerating or editing forks a thread, and the client goes on using the same id. So an id stands for its newest
//! [version](Versions), on every route.

use std::{sync::Arc, time::Duration};

use art_agent::{Decision, Versions};
use art_core::{
    ErrorKind, Message, ThreadId, ToolSpec, TraceId,
    journal::{JournalExt, Suspension, ThreadSummary},
    sorted_json,
};
use art_host::{Delivery, Handle};
use http::StatusCode;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Caller, app::App, failure::Failure, input::check_id, view::Exchange};

/// No client's id holds it, so no client can name or make a fork.
const FORK_MARK: char = Versions::MARK;

const STOP_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Chat {
    app: Arc<App>,
    pub(crate) id: ThreadId,
    versions: Option<Versions>,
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
        if id.contains([FORK_MARK, '/']) || matches!(id, "." | "..") {
            return Err(Failure::in_field(field, "it cannot hold `~` or `/`, or be `.` or `..`"));
        }
        let new = || Self { app: app.clone(), id: id.into(), versions: None, head: ThreadSummary::new(id.into()) };
        Ok(Self::find(app, caller, id).await?.unwrap_or_else(new))
    }

    /// Another user's thread is an error, and the same one as for a thread that must exist and does not.
    async fn find(app: &Arc<App>, caller: &Caller, id: &str) -> Result<Option<Self>, Failure> {
        let Some(versions) = app.host.threads().get(id).versions().await? else { return Ok(None) };
        let original = &versions.original;
        if id.contains(FORK_MARK) || original.parent.is_some() || caller.user.is_some() && original.user != caller.user
        {
            return Err(missing(id));
        }
        Ok(Some(Self { app: app.clone(), id: id.into(), head: versions.current.clone(), versions: Some(versions) }))
    }

    /// The version that has the run `key`, if the chat has been forked and one has.
    pub(crate) async fn version_with(&self, key: &TraceId) -> Result<Option<ThreadId>, Failure> {
        for id in self.versions.iter().filter(|_| self.head.id != self.id).flat_map(Versions::ids) {
            if self.app.host.threads().get(&id).has_key(key).await? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// Fails if the thread has an open run that nothing here would ever continue, so that nobody waits for it in vain.
    pub(crate) async fn check_not_stranded(&self) -> Result<(), Failure> {
        if !self.head.has_open_run() {
            return Ok(());
        }
        match self.app.host.own_run(&self.head.id).await {
            Err(error) if !self.app.journal().is_claimed(&self.head.id).await? => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn app(&self) -> &Arc<App> {
        &self.app
    }

    pub(crate) fn is_new(&self) -> bool {
        self.head.records == 0
    }

    pub(crate) async fn send(&self, caller: &Caller, agent: &str, question: Question) -> Result<Handle, Failure> {
        self.check_not_stranded().await?;
        let Question { key, message, tools, context, delivery } = question;
        let mut start = self.app.host.start(agent, message).thread(&self.head.id).key(key.0);
        for spec in tools {
            start = start.caller_tool(spec);
        }
        Ok(caller.apply_to(start.delivery(delivery.unwrap_or(self.app.delivery)), context).await?)
    }

    /// Sends `question` in place of the message of `replaced`, on a new fork. If it is refused, the chat keeps its messages.
    pub(crate) async fn replace(
        &mut self,
        caller: &Caller,
        agent: &str,
        replaced: &Exchange,
        question: Question,
    ) -> Result<Handle, Failure> {
        let host = self.app.host.clone();
        let (Some(seq), Some(versions)) = (replaced.began_at, &self.versions) else {
            return Err(Failure::new(
                StatusCode::CONFLICT,
                "that message still waits for its turn; stop the run first",
            ));
        };
        let old = host.threads().get(&self.head.id);
        let new = versions.next_id();
        let fork =
            if replaced.has_own_run { old.fork_before(new, seq).await } else { old.fork(new, Some(seq - 1)).await };
        let fork = fork.map_err(|error| match error.kind() {
            ErrorKind::InvalidState => {
                Failure::new(StatusCode::CONFLICT, "that message came while a call was open, and cannot be replaced")
            }
            ErrorKind::Conflict => {
                Failure::new(StatusCode::CONFLICT, "the chat has just been changed elsewhere; load it again")
            }
            _ => error.into(),
        })?;
        // Before the fork counts, so that no crash leaves a run that nobody can see.
        self.stop_everything().await?;
        self.head = ThreadSummary::new(fork.id().clone());
        self.send(caller, agent, question).await
    }

    /// Empties the inbox, and cancels the open run.
    async fn stop_everything(&self) -> Result<Option<Handle>, Failure> {
        let thread = &self.head;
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

    pub(crate) async fn delete(self) -> Result<(), Failure> {
        if let Some(run) = self.stop_everything().await? {
            // If it takes longer, the thread is refused as busy.
            drop(tokio::time::timeout(STOP_WAIT, run.result()).await);
        }
        self.app.host.threads().get(&self.id).delete().await?;
        Ok(())
    }
}

fn digest(value: &Value, digits: usize) -> String {
    Sha256::digest(sorted_json(value).to_string())[..digits / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn missing(id: &str) -> Failure {
    Failure::new(StatusCode::NOT_FOUND, format!("there is no thread {id}"))
}
