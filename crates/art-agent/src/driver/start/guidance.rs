//! Builds a system prompt from the agent's, the thread's and the run's guidance.

use std::collections::BTreeMap;

use art_core::{
    Error, ErrorKind, Result,
    journal::{Guidance, Placement},
};

pub(crate) type Templates = BTreeMap<String, String>;

pub(crate) fn add_guidance(prompt: String, guidance: &Guidance, templates: &Templates) -> Result<String> {
    let text = match &guidance.template {
        None => guidance.text.clone(),
        Some(name) => {
            let template = templates.get(name).ok_or_else(|| invalid(name, "is not registered with the agent"))?;
            fill(name, template, &guidance.variables)?
        }
    };
    let pieces = if guidance.placement == Placement::Prepend { [text, prompt] } else { [prompt, text] };
    Ok(pieces.into_iter().filter(|piece| !piece.trim().is_empty()).collect::<Vec<_>>().join("\n\n"))
}

/// One pass, so that a value which looks like a slot stays as it is.
fn fill(name: &str, template: &str, variables: &BTreeMap<String, String>) -> Result<String> {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, from_slot)) = rest.split_once("{{")
        && let Some((slot, after)) = from_slot.split_once("}}")
    {
        let slot = slot.trim();
        filled += before;
        filled += variables.get(slot).ok_or_else(|| invalid(name, &format!("needs a value for `{slot}`")))?;
        rest = after;
    }
    Ok(filled + rest)
}

fn invalid(template: &str, fault: &str) -> Error {
    Error::new(ErrorKind::InvalidConfig, format!("the prompt template `{template}` {fault}"))
}
