//! From samples to the rows of the report.

use std::collections::HashMap;

use workload::{Figures, Task, WORKLOADS, Workload};

use crate::{ART, CLIENTS, FLOOR};

/// By workload and client.
pub type Samples = HashMap<(&'static str, &'static str), Vec<Figures>>;

/// The least that the best peer's cost divided by ART's should be.
const GOALS: [(&str, f64); 6] =
    [("decode", 2.0), ("call", 0.9), ("loop50", 1.5), ("loop500", 3.0), ("fanout_cpu", 1.1), ("fanout_memory", 1.0)];

pub struct Row {
    pub name: String,
    pub unit: &'static str,
    pub is_compared: bool,
    pub goal: Option<f64>,
    /// The median of each client that ran.
    pub medians: Vec<(&'static str, f64)>,
}

/// A suffix for the workload's name, a unit, and the figure in that unit.
type Metric = (&'static str, &'static str, Box<dyn Fn(&Figures) -> f64>);

pub fn from(samples: &Samples) -> Vec<Row> {
    let rows_of = |workload: &'static Workload| {
        metrics(workload).into_iter().map(move |(suffix, unit, figure)| {
            let name = format!("{}{suffix}", workload.name);
            let goal = GOALS.iter().find(|(row, _)| *row == name).map(|(_, goal)| *goal);
            let of = |client| Some((client, median(samples.get(&(workload.name, client))?.iter().map(&figure))));
            let medians = CLIENTS.into_iter().filter_map(of).collect();
            Row { name, unit, is_compared: workload.is_compared, goal, medians }
        })
    };
    WORKLOADS.iter().flat_map(rows_of).filter(|row| !row.medians.is_empty()).collect()
}

fn metrics(workload: &Workload) -> Vec<Metric> {
    let units = workload.task.units() as f64;
    let cpu =
        |suffix, unit, scale: f64| -> Metric { (suffix, unit, Box::new(move |it| it.cpu_seconds * scale / units)) };
    let memory =
        |streams: usize| -> Metric { ("_memory", "KB per stream", Box::new(move |it| it.peak_kb / streams as f64)) };
    match (workload.name, workload.task) {
        ("soak", _) => vec![("", "KB gained from call 10,000 to 100,000", Box::new(|it| it.late_growth_kb))],
        ("sqlite", _) => vec![
            cpu("_cpu", "µs per step", 1e6),
            ("_wall", "µs per step, by the clock", Box::new(move |it| it.wall_seconds * 1e6 / units)),
        ],
        (_, Task::Decode { .. }) => vec![cpu("", "ns per token", 1e9)],
        (_, Task::Call { .. }) => vec![cpu("", "µs per call", 1e6)],
        (_, Task::Loop { .. }) => vec![cpu("", "µs per step", 1e6)],
        (_, Task::Fanout { streams, .. }) if workload.is_compared => {
            vec![cpu("_cpu", "µs per token", 1e6), memory(streams)]
        }
        (_, Task::Fanout { streams, .. }) => vec![memory(streams)],
        (_, Task::Lease { .. }) => vec![("", "leases per second", Box::new(move |it| units / it.wall_seconds))],
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

impl Row {
    pub fn of(&self, client: &str) -> Option<f64> {
        self.medians.iter().find(|(name, _)| *name == client).map(|(_, median)| *median)
    }

    /// The best peer's cost divided by ART's.
    pub fn lead(&self) -> Option<f64> {
        let peers = self.medians.iter().filter(|(client, _)| ![ART, FLOOR].contains(client));
        Some(peers.map(|(_, median)| *median).min_by(f64::total_cmp)? / self.of(ART)?)
    }
}
