//! The rates of one model.

use art_core::Usage;
use serde::{Deserialize, Serialize};

/// A model's rates, in US dollars for a million tokens. It is read from a table with these keys:
///
/// | Key | Tokens | Default |
/// |---|---|---|
/// | `input`, `output` | All that have no rate of their own | Required |
/// | `cache_read`, `cache_write` | Input that is read from a cache, or written to one | `input` |
/// | `cache_write_1h` | Input that is cached for an hour | `cache_write` |
/// | `reasoning` | Output that is reasoning | `output` |
/// | `tiers` | A list of `{above, price}`. The price holds for the whole of a call with more input tokens than that | |
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "dollars for a million tokens, such as { input = 3.0, output = 15.0 }")]
pub struct Price {
    input: Rate,
    output: Rate,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_read: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write_1h: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Rate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tiers: Vec<Tier>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tier {
    above: u64,
    price: Price,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(usd: f64) -> Result<Self, Self::Error> {
        if usd.is_finite() && usd >= 0.0 { Ok(Self(usd)) } else { Err("a price must be a number, 0 or more") }
    }
}

impl Price {
    /// Only Anthropic reports how long a write is kept. Elsewhere `caches_for_an_hour` says what was asked for.
    pub(super) fn usd(&self, usage: &Usage, caches_for_an_hour: bool) -> f64 {
        let input = usage.input_tokens.unwrap_or(0);
        let tier = self.tiers.iter().filter(|tier| input > tier.above).max_by_key(|tier| tier.above);
        let rates = tier.map_or(self, |tier| &tier.price);

        let (read, written) = (usage.cached_tokens.unwrap_or(0), usage.cache_write_tokens.unwrap_or(0));
        let written_for_an_hour = usage.cache_write_1h_tokens.unwrap_or(if caches_for_an_hour { written } else { 0 });
        let reasoning = usage.reasoning_tokens.unwrap_or(0);
        let cache_write = rates.cache_write.unwrap_or(rates.input);
        let items = [
            (input.saturating_sub(read).saturating_sub(written), rates.input),
            (read, rates.cache_read.unwrap_or(rates.input)),
            (written.saturating_sub(written_for_an_hour), cache_write),
            (written_for_an_hour, rates.cache_write_1h.unwrap_or(cache_write)),
            (usage.output_tokens.unwrap_or(0).saturating_sub(reasoning), rates.output),
            (reasoning, rates.reasoning.unwrap_or(rates.output)),
        ];
        items.iter().map(|&(tokens, Rate(usd))| tokens as f64 * usd).sum::<f64>() / 1e6
    }
}
