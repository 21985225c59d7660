//! What calls cost.

use std::{fmt, ops::AddAssign, sync::Arc};

use serde::{Deserialize, Serialize};

use super::Usage;

/// Amounts are kept to 12 decimals, so that a sum does not depend on its order.
const PARTS_OF_A_DOLLAR: f64 = 1e12;

/// What one call or several cost, in US dollars. The default is nothing.
///
/// In JSON a whole cost is `{"usd": 0.25}`. One that leaves something out has `at_least_usd` in place of `usd`, and
/// says what is missing. It prints as `$0.25` or `at least $0.25`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
#[non_exhaustive]
pub struct Cost {
    /// The part that is known. For the whole, see [`usd`](Self::usd).
    pub known_usd: f64,
    /// Requests whose tokens the provider did not report in full, such as those whose stream was cut.
    pub unreported_calls: u64,
    /// Whether it covers a call of a model that has no price.
    pub has_unpriced_calls: bool,
}

impl Cost {
    /// A cost that is wholly known.
    pub fn from_usd(usd: f64) -> Self {
        Self { known_usd: (usd * PARTS_OF_A_DOLLAR).round() / PARTS_OF_A_DOLLAR, ..Self::default() }
    }

    /// The cost of a call of a model that has no price.
    pub fn unpriced() -> Self {
        Self { has_unpriced_calls: true, ..Self::default() }
    }

    /// The whole cost, unless a part of it is unknown.
    pub fn usd(&self) -> Option<f64> {
        (self.unreported_calls == 0 && !self.has_unpriced_calls).then_some(self.known_usd)
    }
}

impl AddAssign<&Cost> for Cost {
    fn add_assign(&mut self, other: &Cost) {
        self.known_usd = Self::from_usd(self.known_usd + other.known_usd).known_usd;
        self.unreported_calls = self.unreported_calls.saturating_add(other.unreported_calls);
        self.has_unpriced_calls |= other.has_unpriced_calls;
    }
}

impl fmt::Display for Cost {
    /// Cents, or three significant digits if that is more.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = if self.usd().is_some() { "" } else { "at least " };
        let decimals = if self.known_usd > 0.0 { (2.0 - self.known_usd.log10().floor()).max(2.0) as usize } else { 2 };
        write!(f, "{bound}${:.decimals$}", self.known_usd)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at_least_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreported_calls: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_unpriced_calls: bool,
}

impl From<Cost> for Stored {
    fn from(cost: Cost) -> Self {
        Self {
            usd: cost.usd(),
            at_least_usd: cost.usd().is_none().then_some(cost.known_usd),
            unreported_calls: Some(cost.unreported_calls).filter(|&calls| calls > 0),
            has_unpriced_calls: cost.has_unpriced_calls,
        }
    }
}

impl From<Stored> for Cost {
    fn from(stored: Stored) -> Self {
        let lacks_a_cause = stored.usd.is_none() && stored.unreported_calls.is_none();
        Self {
            known_usd: stored.usd.or(stored.at_least_usd).unwrap_or_default(),
            unreported_calls: stored.unreported_calls.unwrap_or_default(),
            has_unpriced_calls: stored.has_unpriced_calls || lacks_a_cause,
        }
    }
}

/// What one model charges. `art-models` has the known ones. Cheap to clone.
///
/// ```
/// use art_core::{Pricing, Usage};
///
/// let cost = Pricing::per_million(3.0, 15.0).cost(&Usage::new(1000, 100));
/// assert_eq!(cost.usd(), Some(0.0045));
/// ```
#[derive(Clone)]
pub struct Pricing(Arc<dyn Fn(&Usage) -> f64 + Send + Sync>);

impl Pricing {
    /// `usd` gives the dollars for the usage of one request, with a missing count as zero.
    pub fn new(usd: impl Fn(&Usage) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(usd))
    }

    /// The dollars for a million input and for a million output tokens, cached or not.
    pub fn per_million(input: f64, output: f64) -> Self {
        let tokens = |count: Option<u64>| count.unwrap_or(0) as f64;
        Self::new(move |usage| (tokens(usage.input_tokens) * input + tokens(usage.output_tokens) * output) / 1e6)
    }

    /// For a model that costs nothing.
    pub fn free() -> Self {
        Self::new(|_| 0.0)
    }

    /// The cost of one request. If a count that is charged for is missing, the cost says so.
    pub fn cost(&self, usage: &Usage) -> Cost {
        let usd = (self.0)(usage);
        if !(usd.is_finite() && usd >= 0.0) {
            return Cost::unpriced();
        }
        let lacks_input = usage.input_tokens.is_none() && (self.0)(&Usage::new(1, 0)) > 0.0;
        let lacks_output = usage.output_tokens.is_none() && (self.0)(&Usage::new(0, 1)) > 0.0;
        Cost { unreported_calls: (lacks_input || lacks_output).into(), ..Cost::from_usd(usd) }
    }
}

impl fmt::Debug for Pricing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pricing(..)")
    }
}

/// Prices the usage reports of one request, each of which may leave out what an earlier one said.
pub(super) struct Bill {
    pricing: Pricing,
    so_far: Usage,
}

impl Bill {
    pub(super) fn new(pricing: Pricing) -> Self {
        Self { pricing, so_far: Usage::default() }
    }

    pub(super) fn price(&mut self, report: &mut Usage) {
        self.so_far.update(report);
        // A cost that the adapter gave stands.
        if self.so_far.cost.is_none() && !report.is_unknown() {
            report.cost = Some(self.pricing.cost(&self.so_far));
        }
    }
}
