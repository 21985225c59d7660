//! Copying a thread up to one of its steps.

use std::sync::Arc;

use art_agent::Threads;
use art_core::ThreadId;
use axum::extract::{Path, State};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Hub,
    links::{self, Segment},
    respond::{Failure, Format, Input, Reply, in_time},
};

#[derive(Deserialize)]
pub(crate) struct Point {
    /// The last record to copy. Without it, all are.
    at: Option<u64>,
    /// The copy's id. Without it, one is made up.
    id: Option<ThreadId>,
}

pub(crate) async fn fork(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((Segment(journal), Segment(id))): Path<(Segment, Segment)>,
    Input(point): Input<Point>,
) -> Reply {
    let original = Threads::new(Arc::clone(hub.shared_journal(&journal)?)).get(id);
    match in_time(original.fork(point.id.unwrap_or_else(ThreadId::generate), point.at)).await {
        Ok(copy) => format.done(&links::thread(&journal, copy.id()), json!({"id": copy.id()})),
        Err(error) => {
            let url = links::thread(&journal, original.id());
            Err(Failure::from(error).titled("The thread was not forked").back_to("the thread", &url))
        }
    }
}
