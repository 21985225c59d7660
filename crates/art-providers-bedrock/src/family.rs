//! Converse is one API, but what it takes depends on who made the model. The facts follow pydantic-ai's profiles.

use std::sync::Arc;

use art_core::{Media, Opaque};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Family {
    Claude,
    Nova,
    Llama,
    Mistral,
    Writer,
    Qwen,
    /// Takes `reasoning_effort`, as Chat Completions does.
    ChatLike,
    /// Takes `reasoning.effort`, as Responses does.
    ResponsesLike,
    /// A known vendor that needs nothing of its own.
    Plain,
    /// Such as an application inference profile, whose ARN does not name its model.
    Unknown,
}

/// The first that a model's name contains counts.
const FAMILIES: &[(&str, Family)] = &[
    ("anthropic.", Family::Claude),
    ("amazon.nova", Family::Nova),
    ("meta.", Family::Llama),
    ("mistral.", Family::Mistral),
    ("writer.", Family::Writer),
    ("qwen.", Family::Qwen),
    ("deepseek.", Family::ChatLike),
    ("openai.gpt-oss", Family::ChatLike),
    ("zai.", Family::ChatLike),
    ("openai.", Family::ResponsesLike),
    ("xai.", Family::ResponsesLike),
    (".", Family::Plain),
];

impl Family {
    pub(crate) fn of(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        FAMILIES.iter().find(|(mark, _)| model.contains(mark)).map_or(Self::Unknown, |(_, family)| *family)
    }

    pub(crate) fn takes_inside_result(self, media: &Media) -> bool {
        match self {
            Self::Claude | Self::Llama => true,
            Self::Nova | Self::Unknown => media.is_image(),
            Self::Mistral => !media.is_image(),
            _ => false,
        }
    }

    /// Whether the turn that holds tool results may hold other content too.
    pub(crate) fn takes_beside_results(self, has_document: bool) -> bool {
        match self {
            Self::Llama | Self::Mistral | Self::Writer => false,
            Self::Claude | Self::Unknown => !has_document,
            _ => true,
        }
    }

    pub(crate) fn takes_result_status(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
}

/// A provider's name and a family. What one family signs, another refuses.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Author {
    pub(crate) provider: Arc<str>,
    pub(crate) family: Family,
}

impl Author {
    pub(crate) fn new(provider: &str, family: Family) -> Self {
        Self { provider: provider.into(), family }
    }

    pub(crate) fn keep(&self, field: &str, value: Value) -> Opaque {
        Opaque::new(&*self.provider, json!({ "family": self.family, field: value }))
    }

    pub(crate) fn kept<'a>(&self, opaque: Option<&'a Opaque>, field: &str) -> Option<&'a Value> {
        let data = opaque?.data_for(&self.provider)?;
        data.get(field).filter(|_| data["family"] == json!(self.family))
    }
}
