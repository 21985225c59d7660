//! Keeps the queue and the journal in step where somebody wrote to only one of them.

use std::{sync::Arc, time::Duration};

use art_agent::Threads;
use art_core::{
    Result,
    journal::{RunStatus, ThreadStatus},
};

use super::{backoff::Backoff, shift::Shift};
use crate::{scripts, unclosed::UnclosedRun};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) async fn keep_up(shift: Arc<Shift>, threads: Threads) {
    let mut backoff = Backoff::new(&shift.worker.health, "looking after suspended and canceled runs");
    loop {
        match wake_answered(&shift, &threads).await.and(close_canceled(&shift, &threads).await) {
            Ok(()) => {
                backoff.succeeded();
                tokio::time::sleep(LOOK_EVERY).await;
            }
            Err(error) => backoff.wait(&error).await,
        }
    }
}

/// Finds the answers and signals whose senders died before they woke the job, or knew nothing of it.
async fn wake_answered(shift: &Shift, threads: &Threads) -> Result<()> {
    let due: Vec<(String, String, u64)> = shift.link.script(&shift.script(&scripts::DUE_RECHECKS)).await?;
    for (job_id, thread, next_recheck) in due {
        match threads.journal().summary(&thread.into()).await {
            Ok(Some(summary)) if summary.status != ThreadStatus::Stopped(RunStatus::Suspended) => {
                shift.link.script::<()>(shift.script(&scripts::WAKE_RECHECKED).arg(job_id).arg(next_recheck)).await?;
            }
            Ok(_) => {}
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => tracing::warn!(job_id, %error, "the thread of a suspended job cannot be read"),
        }
    }
    Ok(())
}

async fn close_canceled(shift: &Shift, threads: &Threads) -> Result<()> {
    let queue = &shift.worker.settings.queue;
    for run in UnclosedRun::some(queue).await? {
        if let Err(error) = run.close(queue, threads).await {
            tracing::debug!(%error, "the run of a canceled job cannot be ended yet");
        }
    }
    Ok(())
}
