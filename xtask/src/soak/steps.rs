//! The soak of Savant's single steps.

use anyhow::{Result, ensure};

use super::{
    KILLS, MODEL_TIME, PERSISTENCE, TIME_LIMIT, WORKER_ARGUMENTS, WORKERS,
    fleet::{self, Fleet, Options, Process},
    model,
};

pub(super) fn soak(options: &Options, jobs: usize) -> Result<()> {
    let mut fleet = Fleet::start("soak-steps", options, model::for_steps(MODEL_TIME)?, &PERSISTENCE, TIME_LIMIT)?;
    fleet.submit(0..jobs, 100)?;
    let mut workers: Vec<Process> = (0..WORKERS).map(|_| fleet.worker(&WORKER_ARGUMENTS)).collect::<Result<_>>()?;

    let mut held = 0;
    for kill in 1..=KILLS {
        let due = jobs - jobs * kill / (KILLS + 2);
        fleet.wait_for("the workers to make progress", |redis| Ok(redis.number(&["LLEN", fleet::QUEUE])? <= due))?;
        let victim = &mut workers[kill % WORKERS];
        victim.kill();
        held += fleet.claims_of(victim)?;
        *victim = fleet.worker(&WORKER_ARGUMENTS)?;
        if kill == KILLS / 2 {
            fleet.crash_redis()?;
        }
    }
    fleet.wait_until_idle()?;
    ensure!(held > 0, "no kill struck a worker that had a job, so nothing was tested; use more jobs");
    check_results(&mut fleet, jobs)?;
    println!(
        "{jobs} steps on {WORKERS} workers ended once each in {:.0?}, through {KILLS} SIGKILLs that struck {held} claims \
         and a Redis restart; no claim is left",
        fleet.age()
    );
    drop(workers);
    fleet.discard()
}

fn check_results(fleet: &mut Fleet, jobs: usize) -> Result<()> {
    let endings = fleet.endings()?;
    for number in 0..jobs {
        let result = &fleet::only_ending(&endings, number)?.result;
        ensure!(result["status"] == "ok" && result["final_text"] == model::ANSWER, "job {number} gave {result}");
        let stored = fleet.redis.text(&["GET", &fleet::result_key(number)])?;
        ensure!(stored.is_some(), "the result of job {number} is missing");
    }
    fleet.check_nothing_is_left()
}
