//! The workers, the living first.

use std::sync::Arc;

use art_queue::WorkerInfo;
use askama::Template;
use axum::extract::State;
use serde::Serialize;

use super::{client, show_or_explain};
use crate::{
    Hub,
    paging::{Paged, Pager},
    respond::{Format, Params, Reply, View, in_time},
};

const PAGE_WORKERS: u64 = 50;
/// How many of a worker's jobs its row links to.
const LINKED_JOBS: usize = 5;

#[derive(Template, Serialize)]
#[template(path = "workers.html")]
struct WorkerList {
    alive: usize,
    dead: usize,
    workers: Vec<WorkerInfo>,
    page: Pager,
}

impl View for WorkerList {
    const SECTION: &str = "Workers";

    fn title(&self) -> String {
        "Workers".into()
    }
}

impl WorkerList {
    fn new(all: Vec<WorkerInfo>, from: u64) -> Self {
        let alive = all.iter().filter(|worker| worker.alive).count();
        let dead = all.len() - alive;
        let page = Pager::counted(from, PAGE_WORKERS, all.len() as u64);
        let workers = all.into_iter().skip(page.from as usize).take(page.size as usize).collect();
        Self { alive, dead, workers, page }
    }
}

pub(crate) async fn workers(State(hub): State<Arc<Hub>>, format: Format, Params(paged): Params<Paged>) -> Reply {
    let all = in_time(async { client(&hub)?.workers().await }).await;
    show_or_explain(&hub, format, all.map(|all| WorkerList::new(all, paged.from.unwrap_or(0))))
}
