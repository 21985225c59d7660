//! A journal's threads, searched and paged.

use std::sync::Arc;

use art_core::journal::{ThreadQuery, ThreadSummary};
use askama::Template;
use axum::extract::{Path, Query, State};
use serde::{Deserialize, Serialize};

use super::without_keys;
use crate::{
    Hub,
    links::{self, Segment},
    paging::Pager,
    redact,
    respond::{Format, Reply, View, in_time},
};

const PAGE_THREADS: usize = 50;

#[derive(Deserialize)]
pub(crate) struct Search {
    #[serde(default)]
    q: String,
    #[serde(default)]
    from: u32,
}

#[derive(Template, Serialize)]
#[template(path = "threads.html")]
struct ThreadList {
    journals: Vec<String>,
    journal: String,
    search: String,
    threads: Vec<ThreadSummary>,
    page: Pager,
    /// Why the journal could not be read.
    #[serde(skip)]
    trouble: Option<String>,
    #[serde(skip)]
    is_of_workers: bool,
}

impl View for ThreadList {
    const SECTION: &str = "Threads";

    fn title(&self) -> String {
        "Threads".into()
    }
}

pub(crate) async fn list(
    State(hub): State<Arc<Hub>>,
    format: Format,
    journal: Option<Path<Segment>>,
    Query(Search { q, from }): Query<Search>,
) -> Reply {
    let journals: Vec<_> = hub.journals.iter().map(|(name, _)| name.clone()).collect();
    let journal = journal.map(|Path(Segment(name))| name).or_else(|| journals.first().cloned());
    let search = q.trim().to_owned();
    // One more than a page shows whether there is a next page.
    let mut query = ThreadQuery::page(from as usize, PAGE_THREADS + 1);
    query.search = (!search.is_empty()).then(|| search.clone());
    let found = match &journal {
        Some(name) => in_time(hub.journal(name)?.list(&query)).await,
        None => Ok(Vec::new()),
    };
    let (found, trouble) = match found {
        Ok(found) => (found, None),
        Err(error) if format == Format::Html => (Vec::new(), Some(redact::text(error.message()))),
        Err(error) => return Err(error.into()),
    };
    let mut page = Pager::open_ended(from.into(), PAGE_THREADS as u64, found.len() > PAGE_THREADS);
    page.kept = query.search.map(|search| format!("q={}&", links::encoded(&search))).unwrap_or_default();
    let threads = found.into_iter().take(PAGE_THREADS).map(without_keys).collect();
    let journal = journal.unwrap_or_default();
    let is_of_workers = hub.queue_of(&journal).is_some();
    format.show(ThreadList { journals, journal, search, threads, page, trouble, is_of_workers })
}
