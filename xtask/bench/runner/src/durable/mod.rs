//! The durable workloads: steps a second beside DBOS and LangGraph, syncs a step, and the cost of one more turn.

mod report;
mod syncs;
mod systems;

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
pub use syncs::once;
pub use systems::System;
use workload::durable::{Cost, Job, STEPS_IN_A_RUN};

use crate::{options::Options, rows::median};

const ROUNDS: usize = 3;
/// The lengths of the short thread and the long one, in steps.
const LENGTHS: [usize; 2] = [200, 20_000];
/// A turn is over in milliseconds, so a round has several.
const TURNS_IN_A_ROUND: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Alone,
    Hundred,
    Syncs,
    Turn,
}

/// The figures of all rounds, by the name of their row in durable.json and by system.
#[derive(Default)]
struct Samples(HashMap<(String, System), Vec<f64>>);

impl Workload {
    pub const ALL: [Self; 4] = [Self::Alone, Self::Hundred, Self::Syncs, Self::Turn];

    pub fn name(self) -> &'static str {
        match self {
            Self::Alone => "durable_1",
            Self::Hundred => "durable_100",
            Self::Syncs => "durable_syncs",
            Self::Turn => "durable_turn",
        }
    }
}

impl Samples {
    fn add(&mut self, row: impl Into<String>, system: System, figure: f64) {
        self.0.entry((row.into(), system)).or_default().push(figure);
    }

    fn median(&self, row: &str, system: System) -> Option<f64> {
        self.0.get(&(row.into(), system)).map(|figures| median(figures.iter().copied()))
    }
}

pub fn run(options: &Options) -> Result<()> {
    let (rounds, mut samples) = (options.repeats.unwrap_or(ROUNDS), Samples::default());
    for &workload in &options.durable_workloads {
        eprintln!("Measuring {}", workload.name());
        match workload {
            Workload::Alone => sample_steps(workload, 1, &options.systems, rounds, &mut samples)?,
            Workload::Hundred => sample_steps(workload, 100, &options.systems, rounds, &mut samples)?,
            Workload::Syncs => {
                for &system in &options.systems {
                    samples.add(workload.name(), system, syncs::per_step(system)?);
                }
            }
            Workload::Turn => {
                for &system in options.systems.iter().filter(|system| system.is_art()) {
                    sample_turns(system, rounds, &mut samples)?;
                }
            }
        }
    }
    print!("{}", report::tables(&samples));
    options.write("durable.json", &report::json(&samples))
}

fn sample_steps(
    workload: Workload,
    at_once: usize,
    systems: &[System],
    rounds: usize,
    samples: &mut Samples,
) -> Result<()> {
    for round in 0..rounds {
        // Another system goes first in each round.
        for &system in systems.iter().cycle().skip(round).take(systems.len()) {
            // Enough to take a second or more, and few enough for LangGraph to take no more than ten.
            let runs = if system.is_python() { at_once.max(15) } else { (3 * at_once).max(75) };
            let store = system.fresh_store()?;
            let job = Job { at_once, ..Job::new(&store.location(), runs) };
            let (cost, steps) = (system.measure(&job)?, job.all_steps() as f64);
            samples.add(workload.name(), system, steps / cost.wall_seconds);
            samples.add(format!("{}_cpu_ms", workload.name()), system, cost.cpu_seconds * 1e3 / steps);
        }
    }
    Ok(())
}

fn sample_turns(system: System, rounds: usize, samples: &mut Samples) -> Result<()> {
    let store = system.fresh_store()?;
    let on_thread = |length, runs| Job { thread: Some(format!("of-{length}")), ..Job::new(&store.location(), runs) };
    for length in LENGTHS {
        system.measure(&on_thread(length, length / STEPS_IN_A_RUN))?;
        step_until_compacted(system, &Job { steps: 1, ..on_thread(length, 1) })?;
    }
    for _ in 0..rounds * TURNS_IN_A_ROUND {
        let [short, long] = LENGTHS.map(|length| system.measure(&Job { steps: 0, ..on_thread(length, 1) }));
        let costs = [short?, long?];
        check_prompts(&costs)?;
        for (length, cost) in LENGTHS.into_iter().zip(costs) {
            samples.add(format!("turn_{length}_cpu_ms"), system, cost.cpu_seconds * 1e3);
            samples.add(format!("turn_{length}_memory_mb"), system, cost.peak_kb / 1024.0);
        }
    }
    Ok(())
}

/// A prompt grows and shrinks by turns, so both threads are brought to the same point of that cycle.
fn step_until_compacted(system: System, one_step: &Job) -> Result<()> {
    let mut bytes_before = 0;
    for _ in 0..STEPS_IN_A_RUN {
        let bytes = system.measure(one_step)?.prompt_bytes;
        if bytes < bytes_before {
            return Ok(());
        }
        bytes_before = bytes;
    }
    bail!("the thread is never compacted")
}

fn check_prompts(costs: &[Cost; 2]) -> Result<()> {
    let [short, long] = costs.map(|cost| cost.prompt_bytes);
    ensure!(short.abs_diff(long) < short / 4, "the threads' prompts differ in size: {short} and {long} bytes");
    Ok(())
}
