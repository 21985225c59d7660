//! Code of the host's that sees, changes or blocks what goes into and comes out of a run.

use std::sync::Arc;

use art_core::{
    Error, ErrorKind, Message, Prompt, Result, ToolCall, ToolContext, ToolOutput, async_trait, journal::RunEnd,
};
use serde_json::Value;

/// What a [`Hook`] makes of what it was shown.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict<T> {
    /// Let it through as it is.
    Pass,
    /// Use this instead. The journal stores it.
    Change(T),
    /// Stop it, for this reason.
    Block(String),
}

/// Runs before and after a run, a model call and a tool. Each method passes by default.
///
/// Hooks run in the order in which they were added, and each sees what the one before made. An `Err` stops the run as
/// a crash would, so that it can be resumed; a hook may then see the same thing again.
///
/// ```
/// use art_agent::{Hook, Verdict};
/// use art_core::{Message, Result, ToolContext, async_trait};
///
/// struct NoPasswords;
///
/// #[async_trait]
/// impl Hook for NoPasswords {
///     async fn before_run(&self, question: &Message, _: &ToolContext) -> Result<Verdict<Message>> {
///         if question.text().contains("my password is") {
///             return Ok(Verdict::Block("Please do not send passwords.".into()));
///         }
///         Ok(Verdict::Pass)
///     }
/// }
/// ```
#[async_trait]
pub trait Hook: Send + Sync {
    /// Sees a new run's question. If it blocks, the run fails as [`Blocked`](ErrorKind::Blocked) and nothing is stored.
    async fn before_run(&self, _question: &Message, _context: &ToolContext) -> Result<Verdict<Message>> {
        Ok(Verdict::Pass)
    }

    /// Sees how a run is about to end. Where it has an answer, that can be changed or blocked, and the history follows.
    async fn after_run(&self, _end: &RunEnd, _context: &ToolContext) -> Result<Verdict<String>> {
        Ok(Verdict::Pass)
    }

    /// Sees each prompt, a summariser's too. A change holds for this call alone. If it blocks, the call fails.
    async fn before_model(&self, _prompt: &Prompt, _context: &ToolContext) -> Result<Verdict<Prompt>> {
        Ok(Verdict::Pass)
    }

    /// Sees each reply before it is stored. If it blocks, the call fails, and only its usage is kept.
    async fn after_model(&self, _reply: &Message, _context: &ToolContext) -> Result<Verdict<Message>> {
        Ok(Verdict::Pass)
    }

    /// Sees each call before it is approved, and can give it other arguments. If it blocks, the model is told why.
    async fn before_tool(&self, _call: &ToolCall, _context: &ToolContext) -> Result<Verdict<Value>> {
        Ok(Verdict::Pass)
    }

    /// Sees the output of each tool that ran, before it is stored. If it blocks, the model is told why instead.
    async fn after_tool(
        &self,
        _call: &ToolCall,
        _output: &ToolOutput,
        _context: &ToolContext,
    ) -> Result<Verdict<ToolOutput>> {
        Ok(Verdict::Pass)
    }

    /// Whether a reply's text is held back until the hooks have passed it. Otherwise it streams at once, and a
    /// [`TextReset`](crate::RunEvent::TextReset) takes back what a hook changes or blocks.
    fn holds_text(&self) -> bool {
        false
    }
}

pub(crate) fn blocked(what: &str, reason: &str) -> Error {
    Error::new(ErrorKind::Blocked, format!("{what} was blocked: {reason}"))
}

/// The hooks of a run, as one.
#[derive(Clone, Default)]
pub(crate) struct Hooks(Vec<Arc<dyn Hook>>);

/// Asks each hook in turn. `$seen` is what it is shown, and `$apply` puts a change into that.
macro_rules! in_turn {
    ($hooks:expr, $seen:ident, |$hook:ident| $ask:expr, |$change:ident| $apply:expr) => {{
        let mut $seen = $seen.clone();
        let mut verdict = Verdict::Pass;
        for $hook in &$hooks.0 {
            match $ask.await? {
                Verdict::Pass => {}
                Verdict::Block(reason) => return Ok(Verdict::Block(reason)),
                Verdict::Change($change) => {
                    verdict = Verdict::Change($change.clone());
                    $apply;
                }
            }
        }
        Ok(verdict)
    }};
}

impl Hooks {
    pub(crate) fn add(&mut self, hook: Arc<dyn Hook>) {
        self.0.push(hook);
    }

    /// These, and then those of `other` that are not among them.
    pub(crate) fn then(&self, other: &Self) -> Self {
        let further = other.0.iter().filter(|hook| !self.0.iter().any(|known| Arc::ptr_eq(known, hook)));
        Self(self.0.iter().chain(further).cloned().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn hold_text(&self) -> bool {
        self.0.iter().any(|hook| hook.holds_text())
    }

    pub(crate) async fn before_run(&self, question: &Message, context: &ToolContext) -> Result<Verdict<Message>> {
        in_turn!(self, question, |hook| hook.before_run(&question, context), |changed| question = changed)
    }

    pub(crate) async fn after_run(&self, end: &RunEnd, context: &ToolContext) -> Result<Verdict<String>> {
        in_turn!(self, end, |hook| hook.after_run(&end, context), |answer| end.response = Some(answer))
    }

    pub(crate) async fn before_model(&self, prompt: &Prompt, context: &ToolContext) -> Result<Verdict<Prompt>> {
        in_turn!(self, prompt, |hook| hook.before_model(&prompt, context), |changed| prompt = changed)
    }

    pub(crate) async fn after_model(&self, reply: &Message, context: &ToolContext) -> Result<Verdict<Message>> {
        in_turn!(self, reply, |hook| hook.after_model(&reply, context), |changed| reply = changed)
    }

    pub(crate) async fn before_tool(&self, call: &ToolCall, context: &ToolContext) -> Result<Verdict<Value>> {
        in_turn!(self, call, |hook| hook.before_tool(&call, context), |new| call = call.with_arguments(new.to_string()))
    }

    pub(crate) async fn after_tool(
        &self,
        call: &ToolCall,
        output: &ToolOutput,
        context: &ToolContext,
    ) -> Result<Verdict<ToolOutput>> {
        in_turn!(self, output, |hook| hook.after_tool(call, &output, context), |changed| output = changed)
    }
}
