//! Looks a model up in `data/prices.tsv`.

use art_core::journal::Timestamp;
use serde::Deserialize;

use super::{Price, pattern};

pub(super) const ROWS: &str = include_str!("../../data/prices.tsv");
const SECONDS_A_DAY: u64 = 86_400;

/// A model's price, and those that replace it from some day on or at some hours.
pub(super) struct Schedule {
    usual: Price,
    periods: Vec<Period>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    /// Seconds since the epoch.
    since: Option<u64>,
    /// From and until, in seconds since midnight UTC.
    daily: Option<(u64, u64)>,
    price: Price,
}

impl Schedule {
    pub(super) fn always(price: Price) -> Self {
        Self { usual: price, periods: Vec::new() }
    }

    /// `None` for a row without prices: its model is known, but is not sold by the token.
    pub(super) fn read(cells: &str) -> Option<Self> {
        let mut cells = cells.split('\t');
        let usual = serde_json::from_str(cells.next()?).ok()?;
        Some(Self { usual, periods: cells.map(|cell| serde_json::from_str(cell).ok()).collect::<Option<_>>()? })
    }

    /// The last period that holds wins.
    pub(super) fn at(&self, now: impl Fn() -> Timestamp) -> &Price {
        let current = self.periods.iter().rfind(|period| period.holds_at(now().as_millis() / 1000));
        current.map_or(&self.usual, |period| &period.price)
    }
}

impl Period {
    fn holds_at(&self, second: u64) -> bool {
        let is_in_hours = |(from, until)| (from..until).contains(&(second % SECONDS_A_DAY));
        self.since.is_none_or(|since| second >= since) && self.daily.is_none_or(is_in_hours)
    }
}

pub(super) fn find(lists: &[&str], name: &str) -> Option<Schedule> {
    let name = name.to_ascii_lowercase();
    let name = name.trim_start_matches("models/");
    let in_any_list = |name: &str| lists.iter().find_map(|list| cells_of(list, name));
    Schedule::read(in_any_list(name).or_else(|| in_any_list(&with_dashed_date(name)?))?)
}

fn cells_of(list: &str, name: &str) -> Option<&'static str> {
    let mut rows = ROWS.lines().filter_map(|row| row.strip_prefix(list)?.strip_prefix('\t')?.split_once('\t'));
    rows.find(|(patterns, _)| pattern::matches(patterns, name)).map(|(_, cells)| cells)
}

/// Gateways write `gpt-5.2-2025-12-11` as `gpt-5.2-20251211`.
fn with_dashed_date(name: &str) -> Option<String> {
    let is_date = |part: &&str| pattern::matches("20######", part);
    let date = name.split(['-', ':']).skip(1).find(is_date)?;
    Some(name.replace(date, &format!("{}-{}-{}", &date[..4], &date[4..6], &date[6..])))
}
