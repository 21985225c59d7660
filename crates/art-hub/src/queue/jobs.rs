//! The jobs: a few of each state, or one state paged.

use std::sync::Arc;

use art_core::Result;
use art_queue::{Client, Depths, JobState, JobSummary};
use askama::Template;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::{client, show_or_explain, without_keys};
use crate::{
    Hub,
    paging::Pager,
    respond::{Format, Params, Reply, View, in_time},
};

const PAGE_JOBS: u64 = 50;
const OVERVIEW_JOBS: u64 = 8;

#[derive(Deserialize)]
pub(crate) struct Filter {
    state: Option<JobState>,
    #[serde(default)]
    from: u64,
}

#[derive(Template, Serialize)]
#[template(path = "jobs.html")]
struct JobList {
    state: Option<JobState>,
    counts: Depths,
    jobs: Vec<JobSummary>,
    page: Option<Pager>,
}

impl View for JobList {
    const SECTION: &str = "Jobs";

    fn title(&self) -> String {
        "Jobs".into()
    }
}

impl JobList {
    async fn read(queue: &Client, Filter { state, from }: Filter) -> Result<Self> {
        let counts = queue.depths().await?;
        let page = state.map(|state| {
            let mut page = Pager::counted(from, PAGE_JOBS, counts.of(state));
            page.kept = format!("state={state}&");
            page
        });
        let (from, size) = page.as_ref().map_or((0, OVERVIEW_JOBS), |page| (page.from, page.size));
        let mut jobs: Vec<JobSummary> = Vec::new();
        // Also the states that were empty when counted, or a job that has just entered one would vanish for a moment.
        for &wanted in JobState::ALL.iter().filter(|&&it| state.is_none_or(|only| only == it)) {
            let found = queue.jobs(wanted, from as usize, size as usize).await?.jobs;
            // A job that moved on between two reads is shown where it is now.
            jobs.retain(|earlier| earlier.id.is_none() || found.iter().all(|job| job.id != earlier.id));
            jobs.extend(found.into_iter().map(without_keys));
        }
        Ok(Self { state, counts, jobs, page })
    }

    fn is_abridged(&self) -> bool {
        self.state.is_none() && JobState::ALL.iter().any(|&state| self.counts.of(state) > OVERVIEW_JOBS)
    }
}

pub(crate) async fn jobs(State(hub): State<Arc<Hub>>, format: Format, Params(filter): Params<Filter>) -> Reply {
    show_or_explain(&hub, format, in_time(async { JobList::read(client(&hub)?, filter).await }).await)
}
