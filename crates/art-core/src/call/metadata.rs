//! What a provider reports about a reply.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Citation, Cost};

/// Token counts, and their cost. What is not known is `None`, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cache reads and writes included.
    pub input_tokens: Option<u64>,
    /// All output, reasoning included.
    pub output_tokens: Option<u64>,
    /// The part of the input that was read from a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    /// The part of the input that was written to a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The part of those writes that is kept for an hour, at a higher price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u64>,
    /// The part of the output that was reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    /// What it cost, if any of its models has a price. A call's cost covers its failed attempts too; its counts do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

impl Usage {
    /// Known input and output counts.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens: Some(input_tokens), output_tokens: Some(output_tokens), ..Self::default() }
    }

    /// Sets the cost.
    pub fn with_cost(self, cost: Cost) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Whether nothing is known.
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn update(&mut self, later: &Self) {
        self.combine(later, |_, later| later);
        if later.cost.is_some() {
            self.cost.clone_from(&later.cost);
        }
    }

    /// What it adds to a total that has a cost.
    fn share_of_cost(&self) -> Cost {
        match &self.cost {
            Some(cost) => cost.clone(),
            None if self.is_unknown() => Cost::default(),
            None => Cost::unpriced(),
        }
    }

    fn combine(&mut self, other: &Self, both: fn(u64, u64) -> u64) {
        let fields = [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
            (&mut self.cache_write_tokens, other.cache_write_tokens),
            (&mut self.cache_write_1h_tokens, other.cache_write_1h_tokens),
            (&mut self.reasoning_tokens, other.reasoning_tokens),
        ];
        for (ours, theirs) in fields {
            *ours = ours.zip(theirs).map(|(a, b)| both(a, b)).or(theirs).or(*ours);
        }
    }
}

impl AddAssign<&Usage> for Usage {
    /// Sums the known counts and costs. Tokens without a cost make the sum's cost a lower bound.
    fn add_assign(&mut self, other: &Usage) {
        if self.cost.is_some() || other.cost.is_some() {
            let mut cost = self.share_of_cost();
            cost += &other.share_of_cost();
            self.cost = Some(cost);
        }
        self.combine(other, u64::saturating_add);
    }
}

/// Why a reply ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    /// The model was done.
    Stop,
    /// The token cap or the context window cut it short.
    Length,
    /// It waits for the results of its calls.
    ToolCalls,
    /// The provider's filter stopped it.
    ContentFilter,
    /// The model declined.
    Refusal,
    /// The provider paused a long turn; sending the conversation again continues it.
    Paused,
    /// The provider's own word, which fits none of the above.
    Other(String),
}

/// Facts about a reply. A call may report them in several events; a later value replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metadata {
    /// Token counts.
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// Why the reply ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish: Option<FinishReason>,
    /// Milliseconds from the request to the first token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
    /// Milliseconds from the request to the end of the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation_ms: Option<u64>,
    /// `PROVIDER:MODEL` of the model that answered, where a fallback made it differ from the one asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_by: Option<String>,
    /// The usage report as the provider sent it, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_usage: Option<String>,
    /// The web pages that the reply cites.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// How often the provider ran tools of its own. The input count then covers each pass over the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_tool_calls: Option<u32>,
}

impl Metadata {
    /// Nothing known.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the token counts.
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// Sets why the reply ended.
    pub fn with_finish(self, finish: FinishReason) -> Self {
        Self { finish: Some(finish), ..self }
    }

    pub(super) fn update(&mut self, later: Self) {
        self.usage.update(&later.usage);
        self.finish = later.finish.or(self.finish.take());
        self.first_token_ms = later.first_token_ms.or(self.first_token_ms);
        self.generation_ms = later.generation_ms.or(self.generation_ms);
        self.served_by = later.served_by.or(self.served_by.take());
        self.raw_usage = later.raw_usage.or(self.raw_usage.take());
        self.provider_tool_calls = later.provider_tool_calls.or(self.provider_tool_calls);
        if !later.citations.is_empty() {
            self.citations = later.citations;
        }
    }
}
