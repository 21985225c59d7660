//! Durable functions: code that survives a crash or a long wait, because its finished steps come from the journal.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::join_all;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Question, StepJournal, ToolContext, Trail, step_journal::within_step};
use crate::{
    Error, ErrorKind, Message, Result,
    journal::{Decision, Resolution, SuspensionKind},
};

/// What a durable function does its work through. Cheap to clone.
///
/// After a crash or a wait the function is entered again **from its top**, and each step that has finished gives its
/// stored result instead of running. So there are three rules:
///
/// - Put every effect, and everything that may differ next time (a query, the clock), in a step.
/// - Give each step a name that is unique in the function and stays the same, such as `format!("review {id}")`.
/// - Await nothing else outside a step. Steps may run side by side, with [`each`](Self::each) or `join!`. Do not race
///   them with `select!`; give a wait a time limit instead.
///
/// ```
/// use art_core::{Result, Steps};
///
/// # async fn pay(_: u32) -> Result<String> { Ok("receipt".into()) }
/// async fn refund(cents: u32, cx: Steps) -> Result<String> {
///     if !cx.ask("sign-off", format!("Refund {cents} cents?")).await?.approved {
///         return Ok("The refund was declined.".into());
///     }
///     cx.step("pay", || pay(cents)).await
/// }
/// ```
///
/// Any tool can use steps, and is entered again once it has begun one. A tool that rarely needs them may therefore
/// begin as a plain one, which costs no records, and see by [`has`](Self::has) that it was entered again. A tool that
/// keeps the rules from its first line says so with [`ToolSpec::durable`](crate::ToolSpec::durable).
///
/// A step's result is stored as it is, without the scan for secrets that a tool's output gets.
#[derive(Clone)]
pub struct Steps {
    journal: Arc<dyn StepJournal>,
    context: ToolContext,
    cap: Option<Arc<Semaphore>>,
    trail: Arc<Trail>,
}

/// Something that [`Steps::run`] can run as a child: an agent or a workflow of art-agent.
pub trait Runnable {
    /// The run, which has not started.
    type Run;

    /// Prepares a run that is the step `name` of `steps`.
    fn run_as_step(&self, steps: &Steps, name: String, message: Message) -> Self::Run;
}

impl Steps {
    /// The steps of the tool call that `context` belongs to. It fails unless an agent runs the call.
    pub fn of(context: &ToolContext) -> Result<Self> {
        let outside = || Error::new(ErrorKind::InvalidState, "steps need a journal, so an agent must run this call");
        let journal = context.step_journal().ok_or_else(outside)?.clone();
        Ok(Self { trail: journal.trail(), journal, context: context.clone(), cap: None })
    }

    /// The user, the dependencies and the run's own data.
    pub fn context(&self) -> &ToolContext {
        &self.context
    }

    /// Does `work` at most once, and stores its result or its failure.
    ///
    /// If the process died while it ran, the error is [`OutcomeUnknown`](ErrorKind::OutcomeUnknown).
    pub async fn step<T, E, F>(&self, name: impl Into<String>, work: impl FnOnce() -> F) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: fmt::Display,
        F: Future<Output = Result<T, E>>,
    {
        self.work(name.into(), false, work).await
    }

    /// A [`step`](Self::step) that is harmless to do twice. It runs again if the process died while it ran, and when
    /// a workflow that its failure ended is resumed.
    pub async fn idempotent_step<T, E, F>(&self, name: impl Into<String>, work: impl FnOnce() -> F) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: fmt::Display,
        F: Future<Output = Result<T, E>>,
    {
        self.work(name.into(), true, work).await
    }

    /// Prepares a run of `agent` as a child, on a thread of its own. Await it as any run.
    ///
    /// The child has this run's tool policy, context and credentials. Its waits, events and usage reach this run.
    pub fn run<A: Runnable>(&self, name: impl Into<String>, agent: &A, message: impl Into<Message>) -> A::Run {
        agent.run_as_step(self, name.into(), message.into())
    }

    /// Waits for a person's decision. A question that nobody answers in time is denied.
    pub async fn ask(&self, name: impl Into<String>, question: impl Into<Question>) -> Result<Decision> {
        Ok(self.wait(&name.into(), SuspensionKind::Question, question.into()).await?.decision)
    }

    /// Waits for a person's answer, which must fit `T`'s schema. `None` if they decline or the time runs out.
    ///
    /// If an answer fits the schema and still is no `T`, they are told why and asked again.
    #[cfg(feature = "schema")]
    pub async fn ask_for<T>(&self, name: impl Into<String>, question: impl Into<Question>) -> Result<Option<T>>
    where
        T: schemars::JsonSchema + DeserializeOwned,
    {
        let name = name.into();
        let question = question.into().with_schema(crate::Schema::of::<T>().json().clone());
        let mut decision = self.ask(&name, question.clone()).await?;
        let mut attempt = 1;
        while decision.approved
            && let Some(mut answer) = decision.answer
        {
            if let Ok(answer) = T::deserialize(&answer) {
                return Ok(Some(answer));
            }
            make_whole_numbers_integers(&mut answer);
            let text = match serde_json::from_value(answer) {
                Ok(answer) => return Ok(Some(answer)),
                Err(fault) => format!("{} (The last answer could not be used: {fault}.)", question.text),
            };
            attempt += 1;
            decision = self.ask(format!("{name} (attempt {attempt})"), Question { text, ..question.clone() }).await?;
        }
        Ok(None)
    }

    /// Waits until `duration` has passed since the function first came here.
    pub async fn sleep(&self, name: impl Into<String>, duration: Duration) -> Result<()> {
        let name = name.into();
        let question = Question::new(format!("Sleeps for {duration:?} at `{name}`.")).with_timeout(duration);
        self.wait(&name, SuspensionKind::Timer, question).await.map(drop)
    }

    /// Waits for the value that is [sent](crate::journal::JournalExt::signal) to the top thread under `name`, also
    /// if it was sent earlier in the run. `None` if `timeout` passes first, or a person denies the wait.
    pub async fn signal(&self, name: impl Into<String>, timeout: Option<Duration>) -> Result<Option<Value>> {
        let name = name.into();
        let mut question = Question::new(format!("Waits for the signal `{name}`."));
        question.timeout = timeout;
        let decision = self.wait(&name, SuspensionKind::Signal, question).await?.decision;
        Ok(decision.approved.then(|| decision.answer.unwrap_or_default()))
    }

    /// Does `work` for all the items side by side, with at most `cap` steps and children at work at once. One that
    /// waits takes no place.
    ///
    /// The results come in the items' order. A failure stops no other item, and the first is returned.
    pub async fn each<I, T, F>(
        &self,
        cap: usize,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I, Self) -> F,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let places = Arc::new(Semaphore::new(cap.clamp(1, Semaphore::MAX_PERMITS)));
        let mut trails = Vec::new();
        let mut branches = Vec::new();
        for item in items {
            let trail = self.trail.branch();
            branches.push(work(item, Self { cap: Some(places.clone()), trail: trail.clone(), ..self.clone() }));
            trails.push(trail);
        }
        let outcomes = join_all(branches).await;
        self.trail.join(trails.into_iter().zip(outcomes.iter().map(|outcome| outcome.as_ref().err())));
        outcomes.into_iter().collect()
    }

    /// Whether the journal held a step of this name when the function was entered.
    pub fn has(&self, name: &str) -> bool {
        self.journal.has(name)
    }

    /// Says that the code no longer has the step `name`, which runs that are still open may have stored. Without
    /// this they stop with [`Diverged`](ErrorKind::Diverged), since a step that was only renamed would run twice.
    pub fn retire(&self, name: &str) {
        self.journal.retire(name);
    }

    #[doc(hidden)]
    pub fn journal(&self) -> &Arc<dyn StepJournal> {
        &self.journal
    }

    #[doc(hidden)]
    pub fn trail(&self) -> &Trail {
        &self.trail
    }

    /// A place under the cap of [`each`](Self::each).
    #[doc(hidden)]
    pub async fn place(&self) -> impl Send + Sync + use<> {
        let place: Option<OwnedSemaphorePermit> = match &self.cap {
            Some(places) => places.clone().acquire_owned().await.ok(),
            None => None,
        };
        place
    }

    async fn wait(&self, name: &str, kind: SuspensionKind, question: Question) -> Result<Resolution> {
        super::step_journal::refuse_within_step(&self.journal, name)?;
        self.trail.reach(name);
        self.journal.wait(name, kind, question).await
    }

    async fn work<T, E, F>(&self, name: String, is_idempotent: bool, work: impl FnOnce() -> F) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: fmt::Display,
        F: Future<Output = Result<T, E>>,
    {
        super::step_journal::refuse_within_step(&self.journal, &name)?;
        self.trail.reach(&name);
        let outcome = match self.journal.look_up(&name, is_idempotent).await.transpose() {
            Some(stored) => stored,
            None => {
                let _place = self.place().await;
                let _at_work = self.journal.start(&name).await;
                let outcome = to_stored(&name, within_step(&self.journal, work()).await);
                self.journal.finish(&name, outcome).await
            }
        };
        let value = outcome.inspect_err(|error| self.trail.fail(&name, error, is_idempotent))?;
        // Also a fresh result goes through JSON, so that the function sees the same value each time.
        let fault = match serde_json::from_value(value) {
            Ok(value) => return Ok(value),
            Err(error) => format!("the stored result of step `{name}` is not of the type that the code wants: {error}"),
        };
        self.journal.diverge(fault);
        std::future::pending().await
    }
}

fn to_stored(name: &str, outcome: Result<impl Serialize, impl fmt::Display>) -> Result<Value> {
    let failed = |cause: String| Error::new(ErrorKind::StepFailed, format!("step `{name}` failed: {cause}"));
    let value = outcome.map_err(|error| failed(format!("{error:#}")))?;
    serde_json::to_value(value).map_err(|error| failed(format!("it ran, but its result cannot be stored: {error}")))
}

/// To JSON Schema `3.0` is an integer, but not to serde.
#[cfg(feature = "schema")]
fn make_whole_numbers_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(integer) = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok()) {
                *number = integer.into();
            }
        }
        _ => {}
    }
}

impl fmt::Debug for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steps").field("call", &self.context.call_id()).finish_non_exhaustive()
    }
}
