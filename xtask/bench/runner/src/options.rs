//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use lexopt::prelude::*;
use workload::{WORKLOADS, Workload};

use crate::CLIENTS;

pub enum Mode {
    Help,
    Mock(Workload),
    Measure(Options),
}

pub struct Options {
    pub workloads: Vec<Workload>,
    pub clients: Vec<&'static str>,
    pub repeats: usize,
    pub counts_crates: bool,
    pub out: PathBuf,
}

pub fn usage() -> String {
    let workloads: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
    format!(
        "Usage: cargo xtask bench [OPTIONS]

  --workloads A,B  Run only these, and neither the crate count nor the worker: {}
  --clients A,B    Run only these: {}
  --repeats N      Take the median of N rounds (5)
  --no-worker      Leave out the worker's benchmark, which builds ART's binaries and needs Redis
  --out FOLDER     Write the results here (target/bench)
  --mock WORKLOAD  Only serve a workload until standard input closes, to profile a client against it
",
        workloads.join(", "),
        CLIENTS.join(", ")
    )
}

impl Mode {
    pub fn from_arguments() -> Result<Self> {
        let (workloads, clients) = (WORKLOADS.into(), CLIENTS.into());
        let mut options = Options { workloads, clients, repeats: 5, counts_crates: true, out: "target/bench".into() };
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("workloads") => {
                    options.workloads =
                        parser.value()?.string()?.split(',').map(Workload::named).collect::<Result<_>>()?;
                    options.counts_crates = false;
                }
                Long("clients") => {
                    options.clients = parser.value()?.string()?.split(',').map(client).collect::<Result<_>>()?;
                }
                Long("repeats") => options.repeats = parser.value()?.parse()?,
                Long("out") => options.out = parser.value()?.into(),
                Long("mock") => return Ok(Self::Mock(Workload::named(&parser.value()?.string()?)?)),
                Long("help") | Short('h') => return Ok(Self::Help),
                _ => return Err(argument.unexpected().into()),
            }
        }
        ensure!(options.repeats > 0, "--repeats must be 1 or more");
        Ok(Self::Measure(options))
    }
}

fn client(name: &str) -> Result<&'static str> {
    let known = CLIENTS.into_iter().find(|client| *client == name);
    known.with_context(|| format!("there is no client `{name}`; choose from {}", CLIENTS.join(", ")))
}
