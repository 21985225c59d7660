//! The durable workloads' figures as Markdown and as JSON.

use serde_json::{Value, json};

use super::{LENGTHS, Samples, System, Workload};
use crate::report::{number, table};

const MOST_SYNCS: f64 = 2.3;
const MOST_GROWTH: f64 = 2.0;
const STEP_WORKLOADS: [Workload; 2] = [Workload::Alone, Workload::Hundred];

/// The least that a system's steps a second should be over those of DBOS, alone and with 100 runs at once.
fn goals(system: System) -> Option<[f64; 2]> {
    match system {
        System::ArtSqlite => Some([2.0, 5.0]),
        System::ArtPostgres => Some([1.0, 2.0]),
        System::ArtRedis => Some([1.3, 3.0]),
        _ => None,
    }
}

pub fn tables(samples: &Samples) -> String {
    let steps = ["System", "Steps a second", "Over dbos", "Goal", "CPU ms a step", "Syncs a step"];
    let turns = ["One more turn", "CPU ms", "Growth", "Peak memory, MB", "Growth"];
    let rows = |cells_of: fn(&Samples, System) -> Vec<String>| {
        let filled = |system| Some(cells_of(samples, system)).filter(|cells| cells.iter().any(|it| !it.is_empty()));
        let row = |system: System| Some([vec![system.name().into()], filled(system)?].concat());
        System::ALL.into_iter().filter_map(row).collect()
    };
    table(&steps, rows(step_cells)) + &table(&turns, rows(turn_cells))
}

fn step_cells(samples: &Samples, system: System) -> Vec<String> {
    let speeds = |system| STEP_WORKLOADS.map(|workload| samples.median(workload.name(), system));
    let leads = [0, 1].map(|at| Some(speeds(system)[at]? / speeds(System::Dbos)[at]?));
    let goals = [0, 1].map(|at| {
        let (goal, lead) = (goals(system)?[at], leads[at]?);
        Some(marked(format!("{goal:.1}"), lead < goal))
    });
    let cpu = STEP_WORKLOADS.map(|workload| samples.median(&format!("{}_cpu_ms", workload.name()), system));
    let syncs = samples.median(Workload::Syncs.name(), system);
    vec![
        pair(speeds(system).map(|speed| speed.map(number))),
        pair(leads.map(|lead| lead.map(hundredths))),
        pair(goals),
        pair(cpu.map(|time| time.map(hundredths))),
        syncs.map(|syncs| marked(hundredths(syncs), system.is_art() && syncs > MOST_SYNCS)).unwrap_or_default(),
    ]
}

fn turn_cells(samples: &Samples, system: System) -> Vec<String> {
    let cells = |unit| {
        let [short, long] = LENGTHS.map(|length| samples.median(&format!("turn_{length}_{unit}"), system));
        let growth = short.zip(long).map(|(short, long)| marked(hundredths(long / short), long / short > MOST_GROWTH));
        [pair([short.map(hundredths), long.map(hundredths)]), growth.unwrap_or_default()]
    };
    ["cpu_ms", "memory_mb"].into_iter().flat_map(cells).collect()
}

fn pair(figures: [Option<String>; 2]) -> String {
    figures.into_iter().flatten().collect::<Vec<_>>().join(" / ")
}

fn hundredths(figure: f64) -> String {
    format!("{figure:.2}")
}

fn marked(cell: String, misses_goal: bool) -> String {
    if misses_goal { format!("{cell}, missed") } else { cell }
}

pub fn json(samples: &Samples) -> String {
    let mut keys: Vec<_> = samples.0.keys().collect();
    keys.sort_by_key(|(row, system)| (row, system.name()));
    let mut rows = json!({});
    for (row, system) in keys {
        rows[row][system.name()] = Value::from(samples.median(row, *system).map(|it| (it * 1e3).round() / 1e3));
    }
    format!("{rows:#}\n")
}
