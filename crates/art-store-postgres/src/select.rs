//! Lists threads, from indexes.

use art_core::{
    Result,
    journal::{ThreadFilter, ThreadQuery, ThreadSummary},
};
use tokio_postgres::{Row, types::Type};

use crate::{
    connection::Parameter,
    database::Database,
    rows::{self, column, index_key, integer},
};

const SEARCH_PAGE: usize = 2000;

/// The parameters are those of [`FilterValues`]. A statement is planned with its values, so unused conditions vanish.
pub(crate) const CONDITIONS: &str = "
    ($1 IS NULL OR status = $1) AND ($2 IS NULL OR agent = $2) AND ($3 IS NULL OR end_user = $3)
    AND ($4 IS NULL OR parent = $4) AND ($5 IS NULL OR due <= $5)
    AND ($6 IS NULL OR era <= $6 / 4096 AND recency < $6)";

pub(crate) async fn threads(
    database: &Database,
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Vec<ThreadSummary>> {
    if query.search.is_none() {
        return page(database, filter, None, query.offset, query.limit).await?.iter().map(rows::summary).collect();
    }
    // How the server folds case depends on its locale, so a search is made here.
    let mut found = Vec::new();
    let mut before = None;
    while found.len() < query.offset.saturating_add(query.limit) {
        let page = page(database, filter, before, 0, SEARCH_PAGE).await?;
        for row in &page {
            let thread = rows::summary(row)?;
            if query.matches(&thread) {
                found.push(thread);
            }
        }
        if page.len() < SEARCH_PAGE {
            break;
        }
        before = column(page.last(), 1)?;
    }
    Ok(found.into_iter().skip(query.offset).take(query.limit).collect())
}

async fn page(
    database: &Database,
    filter: &ThreadFilter,
    before: Option<i64>,
    offset: usize,
    limit: usize,
) -> Result<Vec<Row>> {
    // Few threads are due. An order that no index has keeps the planner from looking for them among all the others.
    let order = if filter.due_by.is_some() { "recency DESC" } else { "era DESC, recency DESC" };
    let schema = &database.schema;
    let window = window(offset, limit);
    let sql = format!("SELECT summary, recency FROM {schema}.threads WHERE {CONDITIONS} ORDER BY {order} {window}");
    database.read(&sql, &FilterValues::new(filter, before).parameters()).await
}

pub(crate) fn window(offset: usize, limit: usize) -> String {
    format!("OFFSET {} LIMIT {}", integer(offset), integer(limit).min(i64::MAX - integer(offset)))
}

/// A filter, as the columns have its values.
pub(crate) struct FilterValues {
    status: Option<String>,
    agent: Option<Vec<u8>>,
    user: Option<Vec<u8>>,
    parent: Option<Vec<u8>>,
    due_by: Option<i64>,
    before: Option<i64>,
}

impl FilterValues {
    pub(crate) fn new(filter: &ThreadFilter, before: Option<i64>) -> Self {
        Self {
            status: filter.status.map(|status| status.to_string()),
            agent: filter.agent.as_deref().map(index_key),
            user: filter.user.as_deref().map(index_key),
            parent: filter.parent.as_ref().map(|parent| index_key(parent.as_str())),
            due_by: filter.due_by.map(|moment| integer(moment.as_millis())),
            before,
        }
    }

    pub(crate) fn parameters(&self) -> [Parameter<'_>; 6] {
        [
            (&self.status, Type::TEXT),
            (&self.agent, Type::BYTEA),
            (&self.user, Type::BYTEA),
            (&self.parent, Type::BYTEA),
            (&self.due_by, Type::INT8),
            (&self.before, Type::INT8),
        ]
    }
}
