//! Stands in for the tools of a replayed thread.

use art_core::{Admission, AdmittedCall, ToolCall, ToolContext, ToolExecutor, ToolOutput, ToolSet, async_trait};

use super::Replayer;

/// A [`ToolExecutor`] that gives each call its recorded output. It runs nothing and asks nobody.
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
}

#[async_trait]
impl ToolExecutor for ReplayedTools {
    fn offered(&self, context: &ToolContext) -> ToolSet {
        let tools = self.offer.clone().unwrap_or_else(|| self.replayer.next_offer());
        tools.iter().filter(|tool| context.permits(&tool.name)).cloned().collect()
    }

    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission {
        let Some(end) = self.replayer.output(call.id()).cloned() else {
            let missing = format!("the recording has no output for {} with {}", call.name(), call.arguments());
            return Admission::Refuse(ToolOutput::error(self.replayer.diverge(missing).message()));
        };
        let context = context.clone();
        Admission::Run(AdmittedCall::new(async move {
            context.report_usage(&end.usage);
            end.output
        }))
    }
}
