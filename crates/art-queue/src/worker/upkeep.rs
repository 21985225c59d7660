//! Keeps the queue and the journal in step where somebody wrote to only one of them.

use std::{sync::Arc, time::Duration};

use art_agent::Threads;
use art_core::{
    Result,
    journal::{RunStatus, ThreadStatus},
};

use super::{backoff::Backoff, session::Session};
use crate::{scripts, unclosed::UnclosedRun};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) async fn keep_up(session: Arc<Session>, threads: Threads) {
    let mut backoff = Backoff::new(&session.worker.health, "looking after suspended and canceled runs");
    loop {
        match wake_answered(&session, &threads).await.and(close_canceled(&session, &threads).await) {
            Ok(()) => {
                backoff.succeeded();
                tokio::time::sleep(LOOK_EVERY).await;
            }
            Err(error) => backoff.wait(&error).await,
        }
    }
}

/// Finds the answers and signals whose senders died before they woke the job, or knew nothing of it.
async fn wake_answered(session: &Session, threads: &Threads) -> Result<()> {
    let due: Vec<(String, String, u64)> = session.link.script(&session.script(&scripts::DUE_RECHECKS)).await?;
    for (job_id, thread, next_recheck) in due {
        match threads.journal().summary(&thread.into()).await {
            Ok(Some(summary)) if summary.status != ThreadStatus::Stopped(RunStatus::Suspended) => {
                session
                    .link
                    .script::<()>(session.script(&scripts::WAKE_RECHECKED).arg(job_id).arg(next_recheck))
                    .await?;
            }
            Ok(_) => {}
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => tracing::warn!(job_id, %error, "the thread of a suspended job cannot be read"),
        }
    }
    Ok(())
}

async fn close_canceled(session: &Session, threads: &Threads) -> Result<()> {
    let queue = &session.worker.settings.queue;
    for run in UnclosedRun::random_batch(queue).await? {
        if let Err(error) = run.close(queue, threads).await {
            tracing::debug!(%error, "the run of a canceled job cannot be ended yet");
        }
    }
    Ok(())
}
