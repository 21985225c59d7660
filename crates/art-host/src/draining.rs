//! Finds the moments at which a run can be left without cutting a tool or a step.

use std::collections::HashSet;

use art_agent::RunEvent;
use art_core::CallId;

/// The tools and steps that are at work in a run and its children.
#[derive(Default)]
pub(crate) struct ActiveWork(HashSet<(CallId, Option<String>)>);

impl ActiveWork {
    /// Notes `event`, and says whether it begins a model call while no tool or step is at work.
    pub(crate) fn is_idle_after(&mut self, event: &RunEvent) -> bool {
        match event {
            RunEvent::TurnStarted => return self.0.is_empty(),
            RunEvent::Child(child) => {
                // A delegate's call only waits for its child.
                if matches!(child.event, RunEvent::Started { .. }) {
                    self.0.remove(&(child.step.call.clone(), None));
                }
                return self.is_idle_after(&child.event);
            }
            RunEvent::ToolStarted(call) => {
                self.0.insert((call.id().clone(), None));
            }
            RunEvent::ToolFinished(record) => self.0.retain(|(call, _)| *call != record.id),
            RunEvent::StepStarted(start) if start.child.is_none() => {
                self.0.insert((start.step.call.clone(), Some(start.step.name.clone())));
            }
            RunEvent::StepFinished(end) => {
                self.0.remove(&(end.step.call.clone(), Some(end.step.name.clone())));
            }
            _ => {}
        }
        false
    }
}
