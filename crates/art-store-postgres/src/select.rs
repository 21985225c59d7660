//! Lists threads, from indexes.

use art_core::{
    Result,
    journal::{ThreadFilter, ThreadQuery, ThreadSummary},
};
use tokio_postgres::{Row, types::Type};

use crate::{
    connection::Parameter,
    database::Database,
    rows::{self, column, digest, integer},
};

const SEARCH_PAGE: usize = 2000;

/// The parameters are those of [`page`]. A statement is planned with its values, so unused conditions vanish.
const CONDITIONS: &str = "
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
    let (mut found, mut before) = (Vec::new(), None);
    while found.len() < query.offset.saturating_add(query.limit) {
        let page = page(database, filter, before, 0, SEARCH_PAGE).await?;
        for row in &page {
            found.extend(Some(rows::summary(row)?).filter(|thread| query.matches(thread)));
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
    let status = filter.status.map(|status| status.to_string());
    let agent = filter.agent.as_deref().map(digest);
    let user = filter.user.as_deref().map(digest);
    let parent = filter.parent.as_ref().map(|parent| digest(parent.as_str()));
    let due_by = filter.due_by.map(|moment| integer(moment.as_millis()));
    let parameters: [Parameter; _] = [
        (&status, Type::TEXT),
        (&agent, Type::BYTEA),
        (&user, Type::BYTEA),
        (&parent, Type::BYTEA),
        (&due_by, Type::INT8),
        (&before, Type::INT8),
    ];
    // Few threads are due. An order that no index has keeps the planner from looking for them among all the others.
    let order = if due_by.is_some() { "recency DESC" } else { "era DESC, recency DESC" };
    let (schema, offset, limit) = (&database.schema, integer(offset), integer(limit).min(i64::MAX - integer(offset)));
    let sql = format!(
        "SELECT summary, recency FROM {schema}.threads WHERE {CONDITIONS} ORDER BY {order} OFFSET {offset} LIMIT {limit}"
    );
    database.read(&sql, &parameters).await
}
