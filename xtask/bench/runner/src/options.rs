//! The command line.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;
use workload::{WORKLOADS, Workload};

use crate::{
    CLIENTS,
    durable::{self, System},
};

/// Stands for all the durable workloads.
const DURABLE: &str = "durable";

pub enum Mode {
    Help,
    Mock(Workload),
    Once(System),
    Measure(Options),
}

pub struct Options {
    pub workloads: Vec<Workload>,
    pub clients: Vec<&'static str>,
    pub durable_workloads: Vec<durable::Workload>,
    pub systems: Vec<System>,
    pub repeats: Option<usize>,
    pub counts_crates: bool,
    pub out: PathBuf,
}

pub fn usage() -> String {
    format!(
        "Usage: cargo xtask bench [OPTIONS]

  --workloads A,B  Run only these, and neither the crate count nor the worker: {}
  --clients A,B    Run only these: {}
  --repeats N      Take the median of N rounds (5, and 3 for the durable workloads)
  --no-worker      Leave out the worker's benchmark, which builds ART's binaries
  --out FOLDER     Write the results here (target/bench)
  --mock WORKLOAD  Only serve a workload until standard input closes, to profile a client against it
  --once CLIENT    Only make a few durable runs on a fresh store, to trace the client and its server
",
        workload_names(),
        client_names()
    )
}

fn workload_names() -> String {
    let durable = durable::Workload::ALL.map(durable::Workload::name).join(", ");
    let others: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
    format!("{DURABLE} (which is {durable}), {}", others.join(", "))
}

fn client_names() -> String {
    format!("{}, and for the durable workloads {}", CLIENTS.join(", "), System::ALL.map(System::name).join(", "))
}

impl Mode {
    pub fn from_arguments() -> Result<Self> {
        let mut options = Options::everything();
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("workloads") => options.choose_workloads(&parser.value()?.string()?)?,
                Long("clients") => options.choose_clients(&parser.value()?.string()?)?,
                Long("repeats") => options.repeats = Some(parser.value()?.parse()?),
                Long("out") => options.out = parser.value()?.into(),
                Long("mock") => return Ok(Self::Mock(Workload::named(&parser.value()?.string()?)?)),
                Long("once") => {
                    let system = System::named(&parser.value()?.string()?);
                    return system.map(Self::Once).context("--once needs a client of the durable workloads");
                }
                Long("help") | Short('h') => return Ok(Self::Help),
                _ => return Err(argument.unexpected().into()),
            }
        }
        ensure!(options.repeats != Some(0), "--repeats must be 1 or more");
        let has_work = options.has_call_work() || options.has_durable_work();
        ensure!(has_work, "none of these clients runs these workloads; the clients are {}", client_names());
        Ok(Self::Measure(options))
    }
}

impl Options {
    fn everything() -> Self {
        Self {
            workloads: WORKLOADS.into(),
            clients: CLIENTS.into(),
            durable_workloads: durable::Workload::ALL.into(),
            systems: System::ALL.into(),
            repeats: None,
            counts_crates: true,
            out: "target/bench".into(),
        }
    }

    fn choose_workloads(&mut self, names: &str) -> Result<()> {
        self.workloads.clear();
        self.durable_workloads.clear();
        self.counts_crates = false;
        for name in names.split(',') {
            if name == DURABLE {
                self.durable_workloads = durable::Workload::ALL.into();
            } else if let Some(workload) = durable::Workload::ALL.into_iter().find(|it| it.name() == name) {
                self.durable_workloads.push(workload);
            } else if let Ok(workload) = Workload::named(name) {
                self.workloads.push(workload);
            } else {
                bail!("there is no workload `{name}`; choose from {}", workload_names());
            }
        }
        Ok(())
    }

    fn choose_clients(&mut self, names: &str) -> Result<()> {
        self.clients.clear();
        self.systems.clear();
        for name in names.split(',') {
            if let Some(system) = System::named(name) {
                self.systems.push(system);
            } else if let Some(client) = CLIENTS.into_iter().find(|client| *client == name) {
                self.clients.push(client);
            } else {
                bail!("there is no client `{name}`; choose from {}", client_names());
            }
        }
        Ok(())
    }

    pub fn has_call_work(&self) -> bool {
        !self.workloads.is_empty() && !self.clients.is_empty()
    }

    pub fn has_durable_work(&self) -> bool {
        !self.durable_workloads.is_empty() && !self.systems.is_empty()
    }

    /// Writes a file of results.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        fs::create_dir_all(&self.out)?;
        let path = self.out.join(name);
        fs::write(&path, content).with_context(|| format!("{} cannot be written", path.display()))
    }
}
