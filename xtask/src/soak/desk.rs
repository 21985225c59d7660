//! Where the callbacks of whole runs go. It approves each suspension that it hears of, with the real `art`, and so a
//! callback that is lost leaves its run waiting for good.

use std::{
    collections::HashMap,
    process::Stdio,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{fleet::Programs, redis::Redis, server};

const APPROVERS: usize = 4;

pub(super) struct Desk {
    pub(super) url: String,
    endings: Arc<Mutex<HashMap<String, Value>>>,
}

impl Desk {
    pub(super) fn open(programs: &Programs) -> Result<Self> {
        let (suspensions, to_approve) = mpsc::channel::<Value>();
        let to_approve = Arc::new(Mutex::new(to_approve));
        for _ in 0..APPROVERS {
            let (programs, to_approve) = (programs.clone(), to_approve.clone());
            thread::spawn(move || {
                while let Some(suspended) = to_approve.lock().ok().and_then(|waiting| waiting.recv().ok()) {
                    if let Err(error) = approve(&programs, &suspended) {
                        eprintln!("job {} was not approved: {error:#}", suspended["job_id"]);
                    }
                }
            });
        }
        let endings = Arc::<Mutex<HashMap<_, _>>>::default();
        let heard = endings.clone();
        let port = server::serve(move |body| {
            let result: Value = serde_json::from_slice(body).unwrap_or_default();
            if result["status"] == "suspended" {
                let _ = suspensions.send(result);
            } else if let Some(id) = result["job_id"].as_str() {
                heard.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned(), result.clone());
            }
            String::new()
        })?;
        Ok(Self { url: format!("http://127.0.0.1:{port}/"), endings })
    }

    /// How many jobs it has heard the end of.
    pub(super) fn ended(&self) -> usize {
        self.endings.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    pub(super) fn ending_of(&self, job: &str) -> Option<Value> {
        self.endings.lock().unwrap_or_else(PoisonError::into_inner).get(job).cloned()
    }
}

/// An approval fails while Redis is away, and for a callback that came twice. It is repeated while the job still waits.
fn approve(programs: &Programs, suspended: &Value) -> Result<()> {
    let job = suspended["job_id"].as_str().context("the callback names no job")?;
    let wait = &suspended["run"]["suspension"]["id"];
    loop {
        let mut art = programs.command("art");
        art.args(["jobs", "approve", job, "--id", wait.as_str().context("the callback names no wait")?]);
        if art.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success() {
            return Ok(());
        }
        let Ok(result) = Redis::connect(programs.redis_port)?.text(&["GET", &format!("savant:result:{job}")]) else {
            continue;
        };
        let result: Value = serde_json::from_str(result.as_deref().unwrap_or("null"))?;
        if result["run"]["suspension"]["id"] != *wait {
            return Ok(());
        }
    }
}
