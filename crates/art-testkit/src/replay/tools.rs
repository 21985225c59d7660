//! Stands in for the tools of a replayed thread.

use art_core::{Admission, AdmittedCall, ToolCall, ToolContext, ToolExecutor, ToolOutput, ToolSet, async_trait};

use super::{Replayer, recording::ToolUse};
use crate::lock;

/// A [`ToolExecutor`] that gives each call its recorded output. It runs nothing and asks nobody.
///
/// A call needs a recorded one with the same name and the same arguments as JSON, so the tools also serve another
/// model. Equal calls get their outputs in the recorded order, each once. Any other call is refused, and fails
/// [`Replayer::finish`].
#[derive(Clone, Debug)]
pub struct ReplayedTools {
    replayer: Replayer,
    offer: Option<ToolSet>,
}

impl ReplayedTools {
    pub(super) fn new(replayer: Replayer) -> Self {
        Self { replayer, offer: None }
    }

    /// Offers today's tools in place of the recorded ones, so that a changed name, description or schema diverges.
    pub fn offering(self, tools: &impl ToolExecutor) -> Self {
        Self { offer: Some(tools.offered(&ToolContext::new())), ..self }
    }

    /// Always offers what the agent `name` was first offered. Use it where another model drives a team with handoffs:
    /// the replayer then sees no model call, from which it would know who has the thread.
    ///
    /// # Panics
    /// If no agent of that name made a model call in the recording.
    pub fn of_agent(self, name: &str) -> Self {
        let offer = self.replayer.recording.offers.iter().find(|offer| offer.agent.as_deref() == Some(name));
        let Some(offer) = offer else { panic!("the recording has no model call of an agent named `{name}`") };
        Self { offer: Some(offer.tools.clone()), ..self }
    }

    /// What was on offer at the thread's next model call, or else at its last.
    fn recorded_offer(&self, context: &ToolContext) -> ToolSet {
        let recording = &self.replayer.recording;
        let progress = lock(&self.replayer.progress);
        let threads = recording.threads_like(context.thread_id());
        let mut exchanges = threads.iter().flat_map(|thread| thread.exchanges.clone());
        let next = exchanges.clone().find(|index| progress.unplayed.contains(index));
        next.or(exchanges.next_back()).map(|index| recording.offers[index].tools.clone()).unwrap_or_default()
    }

    fn take(&self, call: &ToolCall, context: &ToolContext) -> Result<&ToolUse, String> {
        let recording = &self.replayer.recording;
        let mut progress = lock(&self.replayer.progress);
        let uses = &recording.uses;
        let own = recording.threads_like(context.thread_id()).into_iter().flat_map(|thread| thread.uses.clone());
        let is_equal = |index: &usize| {
            let ToolUse { call: made, admitted, .. } = &uses[*index];
            are_equal(admitted, call) || made.id() == call.id() && are_equal(made, call)
        };
        let equal: Vec<_> = own.chain(0..uses.len()).filter(is_equal).collect();
        let is_same = |index: &usize| uses[*index].call.id() == call.id();
        let unserved = || equal.iter().copied().filter(|index| !progress.served.contains(index));
        // A call that a resumed run makes again gets its output again.
        let found = unserved().find(is_same).or(equal.iter().copied().find(is_same)).or(unserved().next());
        let Some(index) = found else {
            let which = if equal.is_empty() { "no" } else { "no further" };
            return Err(format!("the recording has {which} output for {} with {}", call.name(), call.arguments()));
        };
        progress.served.insert(index);
        // The output stands for all that the tool did, so the children that it ran will not call their models.
        for child in recording.threads.iter().filter(|thread| thread.is_below(uses[index].call.id())) {
            progress.unplayed.retain(|exchange| !child.exchanges.contains(exchange));
        }
        Ok(&uses[index])
    }
}

fn are_equal(one: &ToolCall, other: &ToolCall) -> bool {
    let as_json = || matches!((one.parse_arguments(), other.parse_arguments()), (Ok(one), Ok(other)) if one == other);
    one.name() == other.name() && (one.arguments() == other.arguments() || as_json())
}

#[async_trait]
impl ToolExecutor for ReplayedTools {
    fn offered(&self, context: &ToolContext) -> ToolSet {
        let tools = self.offer.clone().unwrap_or_else(|| self.recorded_offer(context));
        tools.iter().filter(|tool| context.permits(&tool.name)).cloned().collect()
    }

    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission {
        let (output, usage) = match self.take(call, context) {
            Ok(recorded) => (recorded.output.clone(), recorded.usage.clone()),
            Err(missing) => return Admission::Refuse(ToolOutput::error(self.replayer.diverge(missing).message())),
        };
        let context = context.clone();
        Admission::Run(AdmittedCall::new(async move {
            context.report_usage(&usage);
            output
        }))
    }
}
