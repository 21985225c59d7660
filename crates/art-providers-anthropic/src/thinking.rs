//! The thinking that a prompt brings back.

use art_core::{Message, Part, Prompt, Role};

use crate::blocks::Block;

/// Whether the prompt has thinking that `provider` signed.
pub(crate) fn has_thinking(prompt: &Prompt, provider: &str) -> bool {
    prompt.iter().flat_map(Message::parts).any(|part| is_thinking(part, provider))
}

pub(crate) fn without_thinking(prompt: &Prompt, provider: &str) -> Prompt {
    let stripped = |message: &Message| match message.role() {
        Role::Assistant => {
            Message::new(Role::Assistant, message.parts().iter().filter(|part| !is_thinking(part, provider)).cloned())
        }
        _ => message.clone(),
    };
    prompt.iter().map(stripped).collect()
}

pub(crate) fn is_thinking(part: &Part, provider: &str) -> bool {
    match part {
        Part::Reasoning(text) => text.opaque.as_ref().is_some_and(|opaque| opaque.provider() == provider),
        Part::Opaque(opaque) => opaque.data_for(provider).is_some_and(|block| Block::Verbatim(block).is_thinking()),
        _ => false,
    }
}
