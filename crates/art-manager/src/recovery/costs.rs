//! What the attempts of one call cost together.

use art_core::{Cost, EventKind, Metadata, Pricing, Usage};

/// Adds what the failed attempts cost to each cost that a later one reports, so that the last is the whole call's.
#[derive(Default)]
pub(super) struct AttemptCosts {
    failed_attempts: Option<Cost>,
    /// What the attempt under way has said of itself.
    reported: Option<Cost>,
    has_counts: bool,
    /// Whether a model has worked on the attempt under way. A request that is refused costs nothing.
    pub(super) was_served: bool,
}

impl AttemptCosts {
    pub(super) fn note(&mut self, usage: &mut Usage) {
        self.has_counts |= !usage.is_unknown();
        let Some(cost) = &mut usage.cost else { return };
        self.reported = Some(cost.clone());
        if let Some(earlier) = &self.failed_attempts {
            *cost += earlier;
        }
    }

    /// Whether the call's last cost needs a [`total`](Self::total) after it.
    pub(super) fn lacks_total(&self) -> bool {
        self.failed_attempts.is_some() && self.reported.is_none()
    }

    /// `pricing` is that of the attempt's model.
    pub(super) fn close_attempt(&mut self, pricing: impl FnOnce() -> Option<Pricing>) {
        let Self { failed_attempts, reported, has_counts, was_served } = std::mem::take(self);
        self.failed_attempts = failed_attempts;
        let cost = match reported {
            Some(cost) => cost,
            None if has_counts => Cost::unpriced(),
            None if was_served => pricing().map_or_else(Cost::unpriced, |it| it.cost(&Usage::default())),
            None => return,
        };
        *self.failed_attempts.get_or_insert_default() += &cost;
    }

    /// The cost of the closed attempts, unless nothing is known of it.
    pub(super) fn total(&self) -> Option<EventKind> {
        let cost = self.failed_attempts.clone().filter(|cost| cost.known_usd > 0.0 || cost.unreported_calls > 0)?;
        Some(Metadata::new().with_usage(Usage::default().with_cost(cost)).into())
    }
}
