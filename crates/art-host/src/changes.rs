//! Acts at once on what other processes append, where the store tells of it.

use std::sync::{Arc, Weak};

use art_core::{CancelToken, ThreadId};
use futures_util::{StreamExt, stream::BoxStream};

use crate::{attend, shared::Shared};

pub(crate) async fn follow(changes: BoxStream<'static, ThreadId>, host: Weak<Shared>, ended: CancelToken) {
    let mut changes = std::pin::pin!(changes.take_until(ended.cancelled()));
    while let Some(thread) = changes.next().await {
        let Some(shared) = host.upgrade() else { return };
        shared.feeds.announce(&thread);
        if shared.feeds.run_on(&thread).is_some() {
            tokio::spawn(stop_if_told(shared, thread));
        }
    }
}

/// What fails here is left to the next sweep.
async fn stop_if_told(shared: Arc<Shared>, thread: ThreadId) {
    if let Ok(summary) = shared.existing(&thread).await {
        attend::act_on(&shared, &summary);
    }
}
