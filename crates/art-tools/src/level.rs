//! When a tool needs approval.

use art_core::{Effect, ToolCategory, ToolContext, ToolSpec};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    None,
    Autonomous,
    Always,
}

/// Why a call of this tool needs approval in this context, if it does.
pub(crate) fn approval_reason(spec: &ToolSpec, context: &ToolContext) -> Option<String> {
    let flag = spec.needs_approval.then_some((Level::Autonomous, "is set to ask first"));
    let (level, why) = flag.into_iter().chain(spec.effects.iter().map(level_of)).max_by_key(|(level, _)| *level)?;
    let is_needed = match level {
        Level::None => false,
        Level::Autonomous => context.is_autonomous() && !(context.auto_approves_local() && is_local(spec)),
        Level::Always => true,
    };
    is_needed.then(|| format!("`{}` {why}, so it needs approval.", spec.name))
}

fn level_of(effect: &Effect) -> (Level, &'static str) {
    match effect {
        Effect::ReadFiles | Effect::ReadNetwork => (Level::None, "only reads"),
        Effect::WriteFiles => (Level::Autonomous, "writes files"),
        Effect::WriteNetwork => (Level::Autonomous, "sends to the network"),
        Effect::RunProcesses => (Level::Autonomous, "runs programs"),
        Effect::Publish => (Level::Autonomous, "publishes"),
        Effect::Camera => (Level::Autonomous, "uses a camera"),
        Effect::Microphone => (Level::Autonomous, "uses a microphone"),
        Effect::ReadSecrets => (Level::Always, "reads secrets"),
        Effect::ChangeIdentity => (Level::Always, "changes the agent's identity"),
        _ => (Level::Autonomous, "has an unknown effect"),
    }
}

/// A file or process tool that declares no other effect which needs approval.
fn is_local(spec: &ToolSpec) -> bool {
    let is_local_effect = |effect: &Effect| matches!(effect, Effect::WriteFiles | Effect::RunProcesses);
    let works_here = matches!(spec.category, ToolCategory::FileSystem | ToolCategory::Shell)
        || spec.effects.iter().any(is_local_effect);
    works_here && spec.effects.iter().all(|effect| is_local_effect(effect) || level_of(effect).0 == Level::None)
}
