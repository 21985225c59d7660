//! Runs each client against the mock, in turn and several times, and reports the medians.

mod chart;
mod crates;
mod durable;
mod mock;
mod options;
mod report;
mod rows;

use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use options::{Mode, Options};
use rows::Samples;
use workload::{Figures, Workload};

const ART: &str = "art";
const ROUNDS: usize = 5;
const FLOOR: &str = "ideal";
const CLIENTS: [&str; 5] = [ART, "async-openai", "genai", "rig", FLOOR];

fn main() -> Result<()> {
    match Mode::from_arguments()? {
        Mode::Help => print!("{}", options::usage()),
        Mode::Mock(workload) => mock::serve(workload)?,
        Mode::Once(system) => durable::once(system)?,
        Mode::Measure(options) => {
            if options.has_durable_work() {
                durable::run(&options)?;
            }
            if options.has_call_work() {
                run(&options)?;
            }
            eprintln!("The results are in {}", options.out.display());
        }
    }
    Ok(())
}

fn run(options: &Options) -> Result<()> {
    let rows = rows::from(&sample(options)?);
    print!("{}", report::tables(&rows));
    if options.counts_crates {
        print!("{}", crates::table()?);
    }
    options.write("results.json", &report::json(rows.iter().filter(|row| row.goal.is_some())))?;
    options.write("all-results.json", &report::json(&rows))?;
    options.write("chart.svg", &chart::svg(&rows))
}

fn sample(options: &Options) -> Result<Samples> {
    let (rounds, mut samples) = (options.repeats.unwrap_or(ROUNDS), Samples::new());
    for round in 0..rounds {
        eprintln!("Round {} of {rounds}", round + 1);
        // The soak is long, and its memory does not depend on the machine's speed.
        for workload in options.workloads.iter().filter(|workload| round == 0 || workload.name != "soak") {
            let mut clients = options.clients.clone();
            // Another client goes first in each round.
            clients.rotate_left(round % options.clients.len());
            for client in clients.into_iter().filter(|client| workload.is_compared || *client == ART) {
                let figures = measure(client, workload).with_context(|| format!("{client}, {}", workload.name))?;
                samples.entry((workload.name, client)).or_default().push(figures);
            }
        }
    }
    Ok(samples)
}

/// Each measurement has a new mock, on a port that has no closed connections lingering.
fn measure(client: &str, workload: &Workload) -> Result<Figures> {
    let program = env::current_exe()?;
    let mut mock =
        Command::new(&program).args(["--mock", workload.name]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut url = String::new();
    BufReader::new(mock.stdout.take().context("the mock has no output")?).read_line(&mut url)?;
    let output = Command::new(program.with_file_name(format!("client-{client}")))
        .args([workload.name, url.trim()])
        .env("NO_PROXY", "127.0.0.1")
        .stderr(Stdio::inherit())
        .output();
    // This closes its standard input, which ends it.
    mock.wait()?;
    let output = output.context("the client cannot be started")?;
    ensure!(output.status.success(), "the client failed ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}
