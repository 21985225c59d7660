//! Cancelling jobs, which needs no worker.

use std::time::Duration;

use art_agent::Threads;
use art_core::{Result, journal::Journal};
use serde_json::{Value, json};

use super::{Client, JobState, unknown_job, views};
use crate::{JobKind, job, scripts, unclosed::UnclosedRun};

/// A job is in no list while a worker takes it. One that stays so has ended, and its result has expired.
const LONGEST_HANDOVER: Duration = Duration::from_millis(250);

impl Client {
    /// Cancels a queued, running or suspended job. Returns `false` if it had ended already.
    ///
    /// A job that no living worker has gets its result at once. The next worker sends its callback, and ends its run in
    /// the journal.
    pub async fn cancel(&self, id: &str) -> Result<bool> {
        Ok(self.cancel_job(id).await?.is_some())
    }

    /// As [`cancel`](Self::cancel), and also ends the job's run in `journal`, the one that the workers use, so that
    /// its waits and children end although no worker is running.
    pub async fn cancel_in(&self, journal: impl Journal + 'static, id: &str) -> Result<bool> {
        let Some(runs) = self.cancel_job(id).await? else { return Ok(false) };
        let threads = Threads::new(journal);
        for run in runs {
            if let Err(error) = run.close(self, &threads).await {
                tracing::warn!(job_id = id, %error, "the job is canceled, and a worker will end its run");
            }
        }
        Ok(true)
    }

    /// The runs that the job may have left open, or `None` if it had ended.
    async fn cancel_job(&self, id: &str) -> Result<Option<Vec<UnclosedRun>>> {
        let mut found = self.find(id).await?.ok_or_else(|| unknown_job(id))?;
        if found.state.is_none() {
            tokio::time::sleep(LONGEST_HANDOVER).await;
            found = self.find(id).await?.ok_or_else(|| unknown_job(id))?;
        }
        if !matches!(found.state, Some(JobState::Queued | JobState::Running | JobState::Suspended)) {
            return Ok(None);
        }
        let envelope = found.envelope();
        let mut runs = Vec::new();
        if let (JobKind::Run, Some(thread)) = (found.kind, envelope["thread_id"].as_str()) {
            runs.extend(job::run_ids(id, &envelope).map(|run| UnclosedRun::new(thread, run)));
        }
        let result = canceled_result(id, &envelope);
        let mut entry = result.clone();
        entry["ts"] = views::unix_seconds().into();

        let mut cancel = scripts::CANCEL.arg(self.keys.prefix());
        cancel.arg(id).arg(found.kind.queue()).arg(found.job.unwrap_or_default());
        cancel.arg(result.to_string()).arg(entry.to_string());
        cancel.arg(envelope["callback_url"].as_str().unwrap_or_default().trim());
        cancel.arg(runs.iter().map(UnclosedRun::member).collect::<Vec<_>>());
        let was_open: bool = self.link.script(&cancel).await?;
        Ok(was_open.then_some(runs))
    }
}

fn canceled_result(id: &str, envelope: &Value) -> Value {
    let mut result = json!({"status": "canceled", "job_id": id});
    for (name, holder) in [("thread_id", envelope), ("correlation_id", &envelope["payload"])] {
        if let Some(text) = holder[name].as_str() {
            result[name] = text.into();
        }
    }
    result
}
