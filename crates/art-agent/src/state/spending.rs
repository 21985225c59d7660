//! Counts the money that a run spends.

use art_core::{Cost, Usage};

use crate::{
    Prices,
    budget::{Counts, Spent},
};

/// What the tokens of a model call are taken to be where the provider does not say. Nothing for a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Estimate {
    pub(super) input: u64,
    pub(super) output: u64,
}

impl Spent {
    /// `prices` are those of the model that was asked.
    pub(super) fn add_money(&mut self, usage: &Usage, estimate: Estimate, prices: Option<&Prices>) {
        let mut more = Counts::default();
        let unreported_calls = match &usage.cost {
            Some(cost) => {
                more.usd = cost.known_usd;
                more.unpriced_calls = cost.has_unpriced_calls.into();
                cost.unreported_calls
            }
            None if !usage.is_unknown() => {
                more.unpriced_calls = 1;
                0
            }
            None if estimate == Estimate::default() || prices.is_some_and(Prices::are_zero) => 0,
            None => {
                more.unreported_calls = 1;
                1
            }
        };
        match prices {
            _ if unreported_calls == 0 => {}
            Some(prices) => {
                let output = if usage.output_tokens.is_some() { 0 } else { estimate.output };
                more.usd += prices.of(estimate.input.saturating_mul(unreported_calls), output);
            }
            None => more.unpriced_calls = 1,
        }
        self.counts.add(more);
    }

    /// The sum of what was reported, with a cost that counts the calls which reported nothing.
    pub(super) fn total(&self) -> Usage {
        let mut usage = self.usage.clone();
        if let Some(Cost { unreported_calls, .. }) = &mut usage.cost {
            *unreported_calls = unreported_calls.saturating_add(self.counts.unreported_calls);
        }
        usage
    }
}
