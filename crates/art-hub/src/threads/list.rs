//! A journal's threads, searched, filtered and paged.

use std::sync::Arc;

use art_core::{
    ErrorKind, Result,
    journal::{Coverage, Journal, JournalExt, Matches, ThreadFilter, ThreadQuery, ThreadStatus},
};
use art_queue::Client;
use askama::Template;
use axum::{
    extract::{Path, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};

use super::Standing;
use crate::{
    Hub,
    links::{self, Segment},
    paging::Pager,
    redact,
    respond::{Failure, Format, Params, Reply, View, in_time},
};

const PAGE_THREADS: usize = 50;
const STATUSES: [&str; 10] = [
    "running",
    "interrupted",
    "suspended",
    "success",
    "partial",
    "iteration_limit",
    "budget_exceeded",
    "error",
    "cancelled",
    "idle",
];

/// A form sends the fields that are left empty too.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    q: String,
    status: String,
    agent: String,
    user: String,
    /// Whether to search only ids and titles, which every store can do for all of its threads.
    titles: bool,
    from: u32,
}

impl Wanted {
    fn filter(&self) -> Result<ThreadFilter, Failure> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let unknown = |_| {
            let message = format!("`status` in the address must be one of {}", STATUSES.join(", "));
            Failure::new(StatusCode::BAD_REQUEST, message)
        };
        let mut filter = ThreadFilter::default();
        filter.status = given(&self.status).map(|it| serde_json::from_value(it.into())).transpose().map_err(unknown)?;
        filter.agent = given(&self.agent);
        filter.user = given(&self.user);
        Ok(filter)
    }

    /// The query parameters but `from`, each with a closing `&`.
    fn kept(&self) -> String {
        let titles = if self.titles { "true" } else { "" };
        let all = [
            ("q", &*self.q),
            ("status", &self.status),
            ("agent", &self.agent),
            ("user", &self.user),
            ("titles", titles),
        ];
        let given = all.iter().filter(|(_, value)| !value.trim().is_empty());
        given.map(|(name, value)| format!("{name}={}&", links::encoded(value.trim()))).collect()
    }
}

#[derive(Template, Serialize)]
#[template(path = "threads.html")]
struct ThreadList {
    journals: Vec<String>,
    journal: String,
    search: String,
    /// Which threads had their text searched.
    coverage: Coverage,
    threads: Vec<Standing>,
    page: Pager,
    #[serde(skip)]
    wanted: Wanted,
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

    /// A search may be a scan, which is not worth repeating every moment.
    fn is_live(&self) -> bool {
        self.search.is_empty() || self.coverage == Coverage::CatchingUp || self.trouble.is_some()
    }
}

pub(crate) async fn list(
    State(hub): State<Arc<Hub>>,
    format: Format,
    journal: Option<Path<Segment>>,
    Params(wanted): Params<Wanted>,
) -> Reply {
    let journals: Vec<_> = hub.journals.iter().map(|(name, _)| name.clone()).collect();
    let journal = journal.map(|Path(Segment(name))| name).or_else(|| journals.first().cloned());
    let search = wanted.q.trim().to_owned();
    let filter = wanted.filter()?;
    // One more than a page shows whether there is a next page.
    let mut query = ThreadQuery::page(wanted.from as usize, PAGE_THREADS + 1);
    query.search = (!search.is_empty()).then(|| search.clone());
    let found = match &journal {
        Some(name) => in_time(read(hub.journal(name)?, hub.queue_of(name), &filter, &query, wanted.titles)).await,
        None => Ok(Default::default()),
    };
    let ((mut threads, coverage), trouble) = match found {
        Ok(found) => (found, None),
        Err(error) if format == Format::Json || error.kind() == ErrorKind::InvalidRequest => return Err(error.into()),
        Err(error) => (Default::default(), Some(redact::text(error.message()))),
    };
    let mut page = Pager::open_ended(wanted.from.into(), PAGE_THREADS as u64, threads.len() > PAGE_THREADS);
    page.kept = wanted.kept();
    threads.truncate(PAGE_THREADS);
    let journal = journal.unwrap_or_default();
    let is_of_workers = hub.queue_of(&journal).is_some();
    format.show(ThreadList { journals, journal, search, coverage, threads, page, wanted, trouble, is_of_workers })
}

async fn read(
    journal: &dyn Journal,
    queue: Option<&Client>,
    filter: &ThreadFilter,
    query: &ThreadQuery,
    only_titles: bool,
) -> Result<(Vec<Standing>, Coverage)> {
    let found = if query.search.is_some() && !only_titles {
        search(journal, filter, query).await?
    } else {
        Matches::new(journal.threads(filter, query).await?, Coverage::All)
    };
    let mut threads = Vec::new();
    for thread in found.threads {
        threads.push(Standing::of(journal, queue, thread).await?);
    }
    Ok((threads, found.coverage))
}

/// A store calls an interrupted thread running, so with either status it cannot cut the page itself.
async fn search(journal: &dyn Journal, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
    let is_of_open_runs = matches!(filter.status, Some(ThreadStatus::Running | ThreadStatus::Interrupted));
    let (mut stored_filter, mut stored_query) = (filter.clone(), query.clone());
    if is_of_open_runs {
        stored_filter.status = Some(ThreadStatus::Running);
        stored_query.offset = 0;
        stored_query.limit = usize::MAX;
    }
    let mut found = journal.search(&stored_filter, &stored_query).await?;
    for thread in &mut found.threads {
        thread.status = journal.status(thread).await?;
    }
    if is_of_open_runs {
        let wanted = found.threads.into_iter().filter(|thread| filter.matches(thread));
        found.threads = wanted.skip(query.offset).take(query.limit).collect();
    }
    Ok(found)
}
