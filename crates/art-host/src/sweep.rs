//! Finds the threads that are due, whichever process left them so.

use std::sync::{Arc, Weak};

use art_core::{
    Result,
    journal::{ThreadFilter, ThreadQuery, Timestamp},
};

use crate::{attend, shared::Shared};

pub(crate) async fn keep_sweeping(host: Weak<Shared>) {
    let mut has_warned = false;
    while let Some(shared) = host.upgrade().filter(|shared| !shared.places.is_closed()) {
        let outcome = sweep(&shared).await;
        if !has_warned && let Err(error) = &outcome {
            tracing::warn!(%error, "cannot look for runs to continue; trying again");
        }
        has_warned = outcome.is_err();
        let interval = shared.settings.sweep_interval;
        drop(shared);
        tokio::time::sleep(interval).await;
    }
}

async fn sweep(shared: &Arc<Shared>) -> Result<()> {
    let filter = ThreadFilter::default().with_due_by(Timestamp::now());
    let mut due = shared.journal().select(&filter, &ThreadQuery::page(0, usize::MAX)).await?;
    shared.attendants.leave_out_passed_over(&mut due);
    // The oldest first.
    for thread in due.iter().rev() {
        attend::act_on(shared, thread);
    }
    Ok(())
}
