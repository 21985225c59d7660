//! Caps on what a run may spend.

use std::time::Duration;

use art_core::{
    Cost, Error, ErrorKind, Pricing, Result, Usage,
    journal::{ChildSpending, StepRef},
};
use serde::{Deserialize, Serialize};

/// Caps on a run and its children together, checked before each model call and tool. A run that reaches one ends as
/// [`BudgetExceeded`](crate::RunStatus::BudgetExceeded). Usage that a provider does not report is estimated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Budget {
    /// Input and output tokens together.
    pub tokens: Option<u64>,
    /// Tool calls. Each counts from its start, a call of a delegate too.
    pub tool_calls: Option<u64>,
    /// Time spent running. Time spent suspended or interrupted does not count.
    pub time: Option<Duration>,
    /// US dollars, with each call at the price of the model that served it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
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

    /// The plain rates of `pricing`, which are taken from a call too short for a long-context tier.
    pub(crate) fn plain(pricing: &Pricing) -> Self {
        let rate = |input, output| Cost::from_usd(pricing.cost(&Usage::new(input, output)).known_usd * 1e3).known_usd;
        Self::per_million(rate(1000, 0), rate(0, 1000))
    }

    pub(crate) fn of(&self, input_tokens: u64, output_tokens: u64) -> f64 {
        (input_tokens as f64 * self.input + output_tokens as f64 * self.output) / 1e6
    }

    pub(crate) fn are_zero(&self) -> bool {
        self.input == 0.0 && self.output == 0.0
    }
}

/// What a budget counts. Tokens and dollars are as reported where possible, else estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts {
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) tool_calls: u64,
    pub(crate) usd: f64,
    /// Calls that `usd` leaves out, since the limits were last changed.
    pub(crate) unpriced_calls: u64,
    /// Calls of which the usage holds no trace.
    pub(crate) unreported_calls: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.tool_calls = self.tool_calls.saturating_add(more.tool_calls);
        self.usd = Cost::from_usd(self.usd + more.usd).known_usd;
        self.unpriced_calls = self.unpriced_calls.saturating_add(more.unpriced_calls);
        self.unreported_calls = self.unreported_calls.saturating_add(more.unreported_calls);
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
            tool_calls: self.tool_calls.saturating_sub(earlier.tool_calls),
            usd: usd_since(self.usd, earlier.usd),
            unpriced_calls: self.unpriced_calls.saturating_sub(earlier.unpriced_calls),
            unreported_calls: self.unreported_calls.saturating_sub(earlier.unreported_calls),
        }
    }
}

/// What a run has spent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spent {
    pub(crate) usage: Usage,
    pub(crate) counts: Counts,
}

impl Spent {
    pub(crate) fn add(&mut self, more: &Self) {
        self.usage += &more.usage;
        self.counts.add(more.counts);
    }

    /// The record of what a child has spent since it had spent `earlier`, unless that is nothing.
    pub(crate) fn report_since(&self, earlier: &Self, step: &StepRef) -> Option<ChildSpending> {
        if self == earlier {
            return None;
        }
        let counts = self.counts.since(earlier.counts);
        let mut report = ChildSpending::new(step.clone());
        report.usage = usage_since(&self.usage, &earlier.usage);
        report.input_tokens = counts.input;
        report.output_tokens = counts.output;
        report.tool_calls = counts.tool_calls;
        report.usd = counts.usd;
        report.unpriced_calls = counts.unpriced_calls;
        report.unreported_calls = counts.unreported_calls;
        Some(report)
    }
}

/// What has been added to `earlier` to make `now`.
pub(crate) fn usage_since(now: &Usage, earlier: &Usage) -> Usage {
    let since = |count: fn(&Usage) -> Option<u64>| count(now).map(|it| it.saturating_sub(count(earlier).unwrap_or(0)));
    let mut more = Usage::default();
    more.input_tokens = since(|usage| usage.input_tokens);
    more.output_tokens = since(|usage| usage.output_tokens);
    more.cached_tokens = since(|usage| usage.cached_tokens);
    more.cache_write_tokens = since(|usage| usage.cache_write_tokens);
    more.cache_write_1h_tokens = since(|usage| usage.cache_write_1h_tokens);
    more.reasoning_tokens = since(|usage| usage.reasoning_tokens);
    more.cost.clone_from(&now.cost);
    if let (Some(cost), Some(earlier)) = (&mut more.cost, &earlier.cost) {
        cost.known_usd = usd_since(cost.known_usd, earlier.known_usd);
        cost.unreported_calls = cost.unreported_calls.saturating_sub(earlier.unreported_calls);
    }
    more
}

fn usd_since(now: f64, earlier: f64) -> f64 {
    Cost::from_usd((now - earlier).max(0.0)).known_usd
}

impl From<&ChildSpending> for Spent {
    fn from(report: &ChildSpending) -> Self {
        let counts = Counts {
            input: report.input_tokens,
            output: report.output_tokens,
            tool_calls: report.tool_calls,
            usd: report.usd,
            unpriced_calls: report.unpriced_calls,
            unreported_calls: report.unreported_calls,
        };
        Self { usage: report.usage.clone(), counts }
    }
}

impl Budget {
    /// These caps, and those of `other` that this leaves unset.
    pub(crate) fn or(self, other: &Self) -> Self {
        Self {
            tokens: self.tokens.or(other.tokens),
            tool_calls: self.tool_calls.or(other.tool_calls),
            time: self.time.or(other.time),
            usd: self.usd.or(other.usd),
            cost: self.cost.or_else(|| other.cost.clone()),
        }
    }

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

    /// Caps US dollars. Each call counts at the price of the model that served it, and a model that has no price is not
    /// called.
    pub fn with_usd(self, usd: f64) -> Self {
        Self { usd: Some(usd), ..self }
    }

    /// Caps cost in any currency, with every token at `prices`, whichever model it went to. For a team, fallbacks or
    /// cached input, use [`with_usd`](Self::with_usd).
    pub fn with_cost(self, cost: f64, prices: Prices) -> Self {
        Self { cost: Some((cost, prices)), ..self }
    }

    /// JSON would store a cap that is not a number as no cap.
    pub(crate) fn check(&self) -> Result<()> {
        let cost = self.cost.iter().flat_map(|(cap, prices)| [*cap, prices.input, prices.output]);
        if cost.chain(self.usd).all(f64::is_finite) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::InvalidConfig, "a price or cost cap is not a number"))
    }

    pub(crate) fn tool_calls_reached(&self, spent: &Counts) -> Option<String> {
        self.tool_calls.filter(|&cap| spent.tool_calls >= cap).map(|cap| format!("{cap} tool calls"))
    }

    /// Names the cap that `spent` has reached.
    pub(crate) fn tokens_or_cost_reached(&self, spent: &Counts) -> Option<String> {
        if let Some(cap) = self.tokens.filter(|&cap| spent.input.saturating_add(spent.output) >= cap) {
            return Some(format!("{cap} tokens"));
        }
        match self.usd {
            Some(cap) if spent.usd >= cap => return Some(format!("${cap}")),
            Some(cap) if spent.unpriced_calls > 0 => {
                return Some(format!(
                    "${cap} for all that is known, since a fallback or a tool used a model that has no price"
                ));
            }
            _ => {}
        }
        let (cap, prices) = self.cost.as_ref()?;
        (prices.of(spent.input, spent.output) >= *cap).then(|| format!("{cap} in cost"))
    }
}
