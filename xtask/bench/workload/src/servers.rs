//! The CPU time of a client together with its servers, which are whatever else its runner has started.

use std::{collections::HashMap, fs, time::Duration};

use anyhow::Result;
use nix::{
    time::{ClockId, clock_getcpuclockid},
    unistd::Pid,
};

pub struct CpuTimes {
    client: Duration,
    servers: HashMap<Pid, Duration>,
}

impl CpuTimes {
    pub fn start() -> Result<Self> {
        // The client's own is read last here and first below, so that looking for the servers does not count.
        let servers = of_servers()?;
        Ok(Self { client: of_client()?, servers })
    }

    /// A server's process that has ended meanwhile is not counted.
    pub fn seconds_since(&self) -> Result<f64> {
        let mut spent = of_client()? - self.client;
        for (server, time) in of_servers()? {
            spent += time.saturating_sub(self.servers.get(&server).copied().unwrap_or_default());
        }
        Ok(spent.as_secs_f64())
    }
}

fn of_client() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

fn of_servers() -> Result<HashMap<Pid, Duration>> {
    let processes = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents: HashMap<_, _> = processes.map(Pid::from_raw).filter_map(|it| Some((it, parent_of(it)?))).collect();
    let is_server = |process: &Pid| {
        let mut ancestors = std::iter::successors(parents.get(process), |it| parents.get(it));
        *process != Pid::this() && ancestors.any(|it| *it == Pid::parent())
    };
    let with_time = |process| Some((process, clock_getcpuclockid(process).ok()?.now().ok()?.into()));
    Ok(parents.keys().copied().filter(is_server).filter_map(with_time).collect())
}

fn parent_of(process: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()).map(Pid::from_raw)
}
