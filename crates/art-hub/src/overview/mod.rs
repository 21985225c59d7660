//! Runs, failures, latency and cost over time, from the journals' totals.

mod chart;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use art_core::{
    Cost,
    journal::{Coverage, HourTotal, Timestamp, Work},
};
use askama::Template;
use axum::extract::State;
use chart::Chart;
use serde::{Deserialize, Serialize};

use crate::{
    Hub, redact,
    respond::{Format, Params, Reply, View, in_time},
    text::{count, duration},
};

const HOUR_MILLIS: u64 = 3_600_000;
/// The busiest have a colour each, and the rest share one.
const NAMED_SERIES: usize = 5;
const MOST_ROWS: usize = 50;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Range {
    #[default]
    Day,
    Week,
    Month,
}

impl Range {
    /// How many periods it has, and the milliseconds of each.
    fn periods(self) -> (u64, u64) {
        match self {
            Self::Day => (24, HOUR_MILLIS),
            Self::Week => (28, 6 * HOUR_MILLIS),
            Self::Month => (30, 24 * HOUR_MILLIS),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Grouping {
    #[default]
    Agent,
    Model,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct OverviewQuery {
    range: Range,
    by: Grouping,
    journal: Option<String>,
}

#[derive(Template, Serialize)]
#[template(path = "overview.html")]
struct Overview {
    range: Range,
    by: Grouping,
    journals: Vec<JournalStatus>,
    total: Work,
    /// Each agent or model, the busiest first.
    groups: Vec<Group>,
    periods: Vec<Period>,
    /// The query parameter of the one journal that was asked for, with a closing `&`.
    #[serde(skip)]
    kept: String,
}

#[derive(Serialize)]
struct JournalStatus {
    journal: String,
    coverage: Option<Coverage>,
    error: Option<String>,
}

#[derive(Serialize)]
struct Group {
    name: String,
    #[serde(flatten)]
    work: Work,
}

#[derive(Serialize)]
struct Period {
    start: Timestamp,
    groups: BTreeMap<String, Work>,
}

impl View for Overview {
    const SECTION: &str = "Overview";

    fn title(&self) -> String {
        "Overview".into()
    }
}

impl Overview {
    fn new(query: &OverviewQuery, since: Timestamp, journals: Vec<JournalStatus>, hours: Vec<HourTotal>) -> Self {
        let (period_count, period_millis) = query.range.periods();
        let start = |index| Timestamp::from_millis(since.as_millis() + index * period_millis);
        let mut periods: Vec<_> =
            (0..period_count).map(|it| Period { start: start(it), groups: BTreeMap::new() }).collect();
        let mut total = Work::default();
        let mut groups = BTreeMap::<String, Work>::new();
        for HourTotal { hour, agent, model, work, .. } in hours {
            // A writer's clock may be ahead of ours.
            let index = (hour.as_millis().saturating_sub(since.as_millis()) / period_millis).min(period_count - 1);
            let name = if query.by == Grouping::Agent { agent } else { model };
            *periods[index as usize].groups.entry(name.clone()).or_default() += work.clone();
            *groups.entry(name).or_default() += work.clone();
            total += work;
        }
        let mut groups: Vec<_> = groups.into_iter().map(|(name, work)| Group { name, work }).collect();
        groups.sort_by_key(|group| Reverse((group.work.runs, group.work.calls)));
        let kept = match &query.journal {
            Some(name) => format!("journal={}&", crate::links::encoded(name)),
            None => String::new(),
        };
        Self { range: query.range, by: query.by, journals, total, groups, periods, kept }
    }

    fn charts(&self) -> [Chart; 4] {
        let mut names: Vec<_> = self.groups.iter().take(NAMED_SERIES).map(|group| group.name.as_str()).collect();
        let split = |period: &Period| {
            let mut series = vec![Work::default(); NAMED_SERIES + 1];
            for (name, work) in &period.groups {
                series[names.iter().position(|known| known == name).unwrap_or(NAMED_SERIES)] += work.clone();
            }
            (period.start, series)
        };
        let columns: Vec<_> = self.periods.iter().map(split).collect();
        names.push("Others");
        let data = chart::Data { names: &names, columns: &columns };
        [
            data.bars("Runs", |work| work.runs, count),
            data.bars("Failed runs", |work| work.failed_runs, count),
            data.lines("Mean time of a run", mean_run_ms, duration),
            data.bars("Cost", |work| work.cost_nanos, |nanos| dollars(*nanos).to_string()),
        ]
    }
}

fn mean_run_ms(work: &Work) -> Option<u64> {
    work.run_ms.checked_div(work.runs)
}

fn latency(work: &Work) -> String {
    mean_run_ms(work).as_ref().map_or("–".into(), duration)
}

fn dollars(nanos: u64) -> Cost {
    Cost::from_usd(nanos as f64 / 1e9)
}

fn cost(work: &Work) -> String {
    match (work.cost_nanos, work.unpriced_calls) {
        (known, 0) => dollars(known).to_string(),
        (0, _) => "not known".into(),
        (known, _) => format!("at least {}", dollars(known)),
    }
}

pub(crate) async fn overview(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Params(query): Params<OverviewQuery>,
) -> Reply {
    let (period_count, period_millis) = query.range.periods();
    let since = Timestamp::from_millis(
        (Timestamp::now().as_millis() / period_millis + 1).saturating_sub(period_count) * period_millis,
    );
    let mut journals = Vec::new();
    let mut hours = Vec::new();
    for (name, journal) in hub.journals_named(query.journal.as_deref())? {
        let mut status = JournalStatus { journal: name.to_owned(), coverage: None, error: None };
        match in_time(journal.totals(since)).await {
            Ok(totals) => {
                status.coverage = Some(totals.coverage);
                hours.extend(totals.hours);
            }
            Err(error) => status.error = Some(redact::text(error.message())),
        }
        journals.push(status);
    }
    format.show(Overview::new(&query, since, journals, hours))
}
