//! Compares calls as a model would read them: ids, signatures and a tool's policy are left out.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use art_core::{Media, Message, Part, Prompt, ToolSet, sorted_json};
use serde_json::json;
use similar::TextDiff;

use super::redact::MARK;

const MOST_LINES_SHOWN: usize = 80;
const LONGEST_DIFF: Duration = Duration::from_secs(2);

pub(super) fn describe(prompt: &Prompt, tools: &ToolSet) -> String {
    let tools = tools
        .iter()
        .map(|tool| format!("[tool {}]\n{}\n{:#}\n", tool.name, tool.description, sorted_json(&tool.parameters)));
    tools.chain(prompt.iter().map(describe_message)).collect()
}

fn describe_message(message: &Message) -> String {
    let name = message.name().map(|name| format!(" {name}")).unwrap_or_default();
    let parts: String = message.parts().iter().filter_map(describe_part).map(|part| part + "\n").collect();
    format!("[{}{name}]\n{parts}", format!("{:?}", message.role()).to_lowercase())
}

fn describe_part(part: &Part) -> Option<String> {
    Some(match part {
        Part::Text(text) => text.text.clone(),
        Part::Reasoning(text) => format!("(reasoning) {}", text.text),
        Part::Image(media) | Part::Document(media) => describe_media(media),
        Part::ToolCall(call) => format!("(call of {}) {}", call.name(), call.arguments()),
        Part::ToolResult(result) => {
            format!(
                "({} of {}) {}",
                if result.is_error { "error" } else { "result" },
                result.call.name(),
                result.content
            )
        }
        _ => return None,
    })
}

fn describe_media(media: &Media) -> String {
    let mut hasher = DefaultHasher::new();
    json!(media).hash(&mut hasher);
    format!("({} {:016x})", media.media_type, hasher.finish())
}

pub(super) fn matches(recorded: &str, now: &str) -> bool {
    recorded == now
        || recorded.contains(MARK)
            && recorded.split('\n').count() == now.split('\n').count()
            && recorded.split('\n').zip(now.split('\n')).all(|(recorded, now)| line_matches(recorded, now))
}

fn line_matches(recorded: &str, now: &str) -> bool {
    let Some((front, rest)) = recorded.split_once(MARK) else { return recorded == now };
    let (middle, back) = rest.rsplit_once(MARK).unwrap_or(("", rest));
    let between = now.strip_prefix(front).and_then(|now| now.strip_suffix(back));
    between.and_then(|now| middle.split(MARK).try_fold(now, |now, piece| Some(now.split_once(piece)?.1))).is_some()
}

/// A unified diff. A line that was redacted is shown as it was recorded.
pub(super) fn show(recorded: &str, now: &str) -> String {
    let redacted: Vec<_> = recorded.lines().filter(|line| line.contains(MARK)).collect();
    let hide = |line| redacted.iter().copied().find(|redacted| line_matches(redacted, line)).unwrap_or(line);
    let now = now.split('\n').map(hide).collect::<Vec<_>>().join("\n");
    let diff = TextDiff::configure().timeout(LONGEST_DIFF).diff_lines(recorded, &now);
    let diff = diff.unified_diff().context_radius(2).header("recorded", "now").to_string();
    let more = diff.lines().count().saturating_sub(MOST_LINES_SHOWN);
    let shown = diff.lines().take(MOST_LINES_SHOWN).collect::<Vec<_>>().join("\n");
    if more == 0 { shown } else { format!("{shown}\n({more} more lines)") }
}
