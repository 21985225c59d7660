//! The configuration's changes to a row.

use std::num::{NonZeroU32, NonZeroU64};

use art_core::{Error, ErrorKind, ProviderConfig, Result};
use serde::{Deserialize, Serialize};

use crate::{Level, Model, Price, ReasoningWithTools, Sampling};

/// Changes to one model's row. An adapter reads them from its `models` setting, a table by model name.
///
/// Apart from the first three, each field replaces the field of that name in [`Model`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Model` describes the fields")]
pub struct ModelOverride {
    /// The model whose row to start from, for a deployment with a name of its own or a model that is too new.
    pub like: Option<String>,
    /// How many tokens of prompt fit.
    pub context_window: Option<NonZeroU64>,
    /// What it charges, in place of the listed price.
    pub price: Option<Price>,
    pub max_output_tokens: Option<NonZeroU32>,
    pub default_max_tokens: Option<NonZeroU32>,
    pub efforts: Option<Vec<Level>>,
    pub reasons_by_default: Option<bool>,
    pub takes_budget: Option<bool>,
    pub effort_as_budget: Option<bool>,
    pub off_is_between_tools: Option<bool>,
    pub binds_thinking: Option<bool>,
    pub reasoning_with_tools: Option<ReasoningWithTools>,
    pub sampling: Option<Sampling>,
    pub takes_forced_tool_choice: Option<bool>,
    pub takes_output_schema: Option<bool>,
    pub needs_max_completion_tokens: Option<bool>,
    pub caches_on_request: Option<bool>,
    pub takes_images: Option<bool>,
    pub takes_pdfs: Option<bool>,
    pub takes_attachments_in_results: Option<bool>,
    pub combines_provider_tools: Option<bool>,
}

impl ModelOverride {
    /// The name of the adapter setting that holds the overrides.
    pub const SETTING: &str = "models";

    pub(crate) fn of(config: &ProviderConfig) -> Result<Option<Self>> {
        let wrong = |why: String| Error::new(ErrorKind::InvalidConfig, format!("the `models` setting is wrong: {why}"));
        let Some(table) = config.options().settings.get(Self::SETTING) else { return Ok(None) };
        let rows = table.as_object().ok_or_else(|| wrong("it must be a table by model name".into()))?;
        let Some(row) = rows.get(config.model_id()) else { return Ok(None) };
        Self::deserialize(row).map(Some).map_err(|error| wrong(format!("for {}: {error}", config.model_id())))
    }

    pub(crate) fn apply(self, model: &mut Model) {
        replace(&mut model.stated_window, self.context_window.map(|tokens| Some(tokens.get())));
        replace(&mut model.max_output_tokens, self.max_output_tokens.map(|tokens| Some(tokens.get())));
        replace(&mut model.default_max_tokens, self.default_max_tokens.map(|tokens| Some(tokens.get())));
        replace(&mut model.efforts, self.efforts.map(|levels| Some(levels.into())));
        replace(&mut model.reasons_by_default, self.reasons_by_default);
        replace(&mut model.takes_budget, self.takes_budget);
        replace(&mut model.effort_as_budget, self.effort_as_budget);
        replace(&mut model.off_is_between_tools, self.off_is_between_tools);
        replace(&mut model.binds_thinking, self.binds_thinking);
        replace(&mut model.reasoning_with_tools, self.reasoning_with_tools);
        replace(&mut model.sampling, self.sampling);
        replace(&mut model.takes_forced_tool_choice, self.takes_forced_tool_choice);
        replace(&mut model.takes_output_schema, self.takes_output_schema);
        replace(&mut model.needs_max_completion_tokens, self.needs_max_completion_tokens);
        replace(&mut model.caches_on_request, self.caches_on_request);
        replace(&mut model.takes_images, self.takes_images);
        replace(&mut model.takes_pdfs, self.takes_pdfs);
        replace(&mut model.takes_attachments_in_results, self.takes_attachments_in_results);
        replace(&mut model.combines_provider_tools, self.combines_provider_tools);
    }
}

fn replace<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}
