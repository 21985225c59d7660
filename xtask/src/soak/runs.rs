//! The soak of whole runs: a team, several jobs to a thread, and in each run an approval and a side effect.

use std::{collections::HashMap, fs};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    KILLS, MODEL_TIME, PERSISTENCE, TIME_LIMIT, WORKER_ARGUMENTS, WORKERS,
    desk::Desk,
    fleet::{self, Fleet, Options, Process},
    model,
};

const JOBS_PER_THREAD: usize = 5;
/// So many jobs are open at once, which keeps runs at every stage in the way of each kill.
const OPEN_JOBS: usize = 300;
pub(super) const TEAM: &str = r#"
[agents.lead]
model = "ollama:m"
tools = []
delegates = ["billing"]

[agents.billing]
model = "ollama:m"
tools = ["shell"]
"#;

struct Soak {
    fleet: Fleet,
    desk: Desk,
    jobs: usize,
    submitted: usize,
}

pub(super) fn soak(options: &Options, jobs: usize) -> Result<()> {
    // Redis may otherwise lose the record that a tool has started.
    let persistence = [&PERSISTENCE[..], &["--appendfsync", "always"]].concat();
    let fleet = Fleet::start("soak-runs", options, model::for_team(MODEL_TIME)?, &persistence, TIME_LIMIT)?;
    fleet.configure(TEAM)?;
    let mut workers: Vec<Process> = (0..WORKERS).map(|_| fleet.worker(&WORKER_ARGUMENTS)).collect::<Result<_>>()?;
    let mut soak = Soak { desk: Desk::open(&fleet.programs)?, fleet, jobs, submitted: 0 };

    let mut held = 0;
    for kill in 1..=KILLS {
        soak.work_until_ended(jobs * kill / (KILLS + 2))?;
        let victim = &mut workers[kill % WORKERS];
        victim.kill();
        held += soak.fleet.claims_of(victim)?;
        *victim = soak.fleet.worker(&WORKER_ARGUMENTS)?;
        if kill == KILLS / 2 {
            soak.fleet.crash_redis()?;
        } else if kill == KILLS * 3 / 4 {
            for worker in &mut workers {
                soak.fleet.wait_until_registered(worker)?;
                std::mem::replace(worker, soak.fleet.worker(&WORKER_ARGUMENTS)?).drain()?;
            }
        }
    }
    soak.work_until_ended(jobs)?;
    let time = soak.fleet.age();
    ensure!(held > 0, "no kill struck a worker that had a run, so nothing was tested; use more jobs");
    let unsure = soak.check()?;
    println!(
        "{jobs} whole runs, {JOBS_PER_THREAD} to a thread, ended once each and in order in {time:.0?}, through {KILLS} \
         SIGKILLs that struck {held} claims, a rolling restart and a Redis restart; every callback came, no effect \
         happened twice, and {unsure} runs were told that theirs was cut off"
    );
    drop(workers);
    soak.fleet.discard()
}

fn thread_of(number: usize) -> usize {
    number / JOBS_PER_THREAD
}

impl Soak {
    fn work_until_ended(&mut self, count: usize) -> Result<()> {
        loop {
            let ended = self.desk.ended();
            while self.submitted < self.jobs.min(ended + OPEN_JOBS) {
                self.submit_next()?;
            }
            if ended >= count {
                return Ok(());
            }
            self.fleet.wait_for("the callback of another run", |_| Ok(self.desk.ended() > ended))?;
        }
    }

    fn submit_next(&mut self) -> Result<()> {
        let number = self.submitted;
        let job = json!({
            "job_id": format!("j{number}"), "thread_id": format!("t{}", thread_of(number)), "callback_url": self.desk.url,
            "payload": {"goal_text": number.to_string(), "agent": "lead"},
        });
        self.fleet.redis.call(&["RPUSH", "savant:queue:runs", &job.to_string()])?;
        self.submitted += 1;
        Ok(())
    }

    /// Returns how many runs were told that their effect may or may not have happened.
    fn check(&mut self) -> Result<usize> {
        let (endings, effects) = (self.fleet.endings()?, self.effects()?);
        let mut unsure = 0;
        for number in 0..self.jobs {
            let ending = fleet::only_ending(&endings, number)?;
            let result = &ending.result;
            ensure!(result["status"] == "ok" && result["run"]["status"] == "success", "job {number} gave {result}");
            let called_back = self.desk.ending_of(&format!("j{number}"));
            ensure!(called_back.as_ref() == Some(result), "the callback of job {number} was {called_back:?}");
            if number % JOBS_PER_THREAD > 0 {
                let earlier = fleet::only_ending(&endings, number - 1)?;
                ensure!(earlier.place < ending.place, "job {number} ended before the one ahead of it");
            }
            let (answer, times) = (result["final_text"].as_str(), effects.get(&number).copied());
            unsure += usize::from(model::check_effect(number, answer.unwrap_or_default(), times.unwrap_or(0))?);
        }
        self.fleet.check_nothing_is_left().map(|()| unsure)
    }

    /// How often each job has had its effect. Fails if those of a thread are out of order.
    fn effects(&self) -> Result<HashMap<usize, usize>> {
        let (mut times, mut latest) = (HashMap::new(), HashMap::new());
        for line in fs::read_to_string(self.fleet.programs.folder.join(model::EFFECTS))?.lines() {
            let number: usize = line.parse()?;
            *times.entry(number).or_default() += 1;
            let before = latest.insert(thread_of(number), number);
            ensure!(before <= Some(number), "job {number} had its effect after job {before:?}");
        }
        Ok(times)
    }
}
