//! Caps on what a run may spend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Caps on a run, checked before each model call and tool. A run that reaches one ends as
/// [`BudgetExceeded`](crate::RunStatus::BudgetExceeded). Usage that a provider does not report is estimated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Budget {
    /// Input and output tokens together.
    pub tokens: Option<u64>,
    /// Tool calls.
    pub tool_calls: Option<u64>,
    /// Time spent running. Time spent suspended or interrupted does not count.
    pub time: Option<Duration>,
    /// Money, and the prices to count it by.
    pub(crate) cost: Option<(f64, Prices)>,
}

/// What a million tokens cost, in any currency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prices {
    /// A million input tokens.
    pub input: f64,
    /// A million output tokens.
    pub output: f64,
}

impl Prices {
    /// The prices of a million input and of a million output tokens.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self { input, output }
    }
}

/// Tokens as a budget counts them: reported where possible, else estimated.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) input: u64,
    pub(crate) output: u64,
}

impl Spent {
    pub(crate) fn add(&mut self, input: u64, output: u64) {
        (self.input, self.output) = (self.input.saturating_add(input), self.output.saturating_add(output));
    }
}

impl Budget {
    /// No caps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Caps tokens.
    pub fn with_tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Caps tool calls.
    pub fn with_tool_calls(self, calls: u64) -> Self {
        Self { tool_calls: Some(calls), ..self }
    }

    /// Caps time.
    pub fn with_time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Caps cost.
    pub fn with_cost(self, cost: f64, prices: Prices) -> Self {
        Self { cost: Some((cost, prices)), ..self }
    }

    /// Names the token or cost cap that `spent` has reached.
    pub(crate) fn reached_by(&self, spent: &Spent) -> Option<String> {
        if let Some(cap) = self.tokens.filter(|&cap| spent.input.saturating_add(spent.output) >= cap) {
            return Some(format!("{cap} tokens"));
        }
        let (cap, prices) = self.cost.as_ref()?;
        let cost = (spent.input as f64 * prices.input + spent.output as f64 * prices.output) / 1e6;
        (cost >= *cap).then(|| format!("{cap} in cost"))
    }
}
