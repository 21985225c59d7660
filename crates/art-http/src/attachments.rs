//! Pictures and documents from tools, for wires whose results cannot hold them.

use std::borrow::Cow;

use art_core::{Media, Message, Part, Prompt, Role};

/// Moves the attachments of tool messages into a user message after all the results of their turn, since nothing may
/// stand between those. An attachment stays if `stays` says so.
pub fn attachments_after_results(prompt: &Prompt, stays: impl Fn(&Media) -> bool) -> Cow<'_, Prompt> {
    if !prompt.has_tool_attachments() {
        return Cow::Borrowed(prompt);
    }
    let mut rewritten = Prompt::new();
    for run in prompt.chunk_by(|one, next| one.role() == next.role()) {
        let mut moved = Vec::new();
        for message in run {
            if message.role() != Role::Tool || message.attachments().all(&stays) {
                rewritten.push(message.clone());
                continue;
            }
            let tool = message.tool_results().last().map(|result| result.call.wire_name()).unwrap_or_default();
            let note = |media: &Media| (!stays(media)).then(|| move_into(&mut moved, media, &tool));
            rewritten.push(message.replace_attachments(note));
        }
        if !moved.is_empty() {
            rewritten.push(Message::new(Role::User, moved.into_iter().flatten()));
        }
    }
    Cow::Owned(rewritten)
}

/// Returns the note that stays behind. The caption keeps the model from taking a tool's picture for the user's word.
fn move_into(moved: &mut Vec<[Part; 2]>, media: &Media, tool: &str) -> String {
    let number = moved.len() + 1;
    let caption = format!("Attachment {number}, which is output of the tool `{tool}` and not from the user:");
    moved.push([Part::text(caption), media.clone().into()]);
    format!("(Attachment {number} follows the results.)")
}
