//! Lists threads, from indexes over their summaries.

use art_core::journal::{ThreadFilter, ThreadQuery, ThreadSummary};
use rusqlite::{Connection, TransactionBehavior, params_from_iter, types::Value};

use crate::{
    fault::Fault,
    queries::{begin, integer, parse_summary},
};

const INDEXED: [&str; 5] = ["status", "agent", "user", "parent", "wakes_at"];

/// SQLite uses an index only for the very expression that it was made with. Every append works it out, so a summary is
/// parsed only for a field that it has.
fn field(name: &str) -> String {
    format!("iif(instr(summary, '\"{name}\":'), iif(json_valid(summary), summary ->> '{name}', NULL), NULL)")
}

/// The indexes are no part of the format: SQLite keeps them up for an earlier release too, and without them a list is
/// only slower.
pub(crate) fn create_indexes(database: &Connection) -> Result<(), Fault> {
    for name in INDEXED {
        let field = field(name);
        let only = if name == "status" { String::new() } else { format!("WHERE {field} IS NOT NULL") };
        database.execute_batch(&format!(
            "CREATE INDEX IF NOT EXISTS threads_by_{name} ON threads ({field}, recency) {only}"
        ))?;
    }
    Ok(())
}

pub(crate) fn select(
    database: &mut Connection,
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Vec<ThreadSummary>, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    let (sql, mut values) = statement(filter);
    // SQLite folds the case of ASCII alone, so a search is made here, on rows that are read until the page is full.
    let (limit, offset, skip) = match query.search {
        None => (integer(query.limit), integer(query.offset), 0),
        Some(_) => (i64::MAX, 0, query.offset),
    };
    values.extend([limit, offset].map(Value::from));
    let mut select = transaction.prepare_cached(&sql)?;
    let mut rows = select.query(params_from_iter(values))?;
    let mut page = Vec::new();
    let mut found = 0;
    while page.len() < query.limit
        && let Some(row) = rows.next()?
    {
        let summary = parse_summary(&row.get::<_, String>(0)?)?;
        if query.matches(&summary) {
            found += 1;
            if found > skip {
                page.push(summary);
            }
        }
    }
    Ok(page)
}

/// A limit and an offset follow its values.
fn statement(filter: &ThreadFilter) -> (String, Vec<Value>) {
    let (conditions, values) = conditions(filter);
    (format!("SELECT summary FROM threads WHERE {conditions} ORDER BY recency DESC LIMIT ? OFFSET ?"), values)
}

/// The SQL of [`ThreadFilter::matches`], with its values.
pub(crate) fn conditions(filter: &ThreadFilter) -> (String, Vec<Value>) {
    let mut conditions = vec!["true".to_owned()];
    let mut values = Vec::new();
    let wanted = [
        ("status", filter.status.map(|status| status.to_string())),
        ("agent", filter.agent.clone()),
        ("user", filter.user.clone()),
        ("parent", filter.parent.as_ref().map(ToString::to_string)),
    ];
    for (name, value) in wanted {
        if let Some(value) = value {
            conditions.push(format!("{} = ?", field(name)));
            values.push(Value::from(value));
        }
    }
    if let Some(moment) = filter.due_by {
        let [status, wakes_at, parent] = ["status", "wakes_at", "parent"].map(field);
        conditions.push(format!(
            "key IN (SELECT key FROM threads WHERE {status} = 'running'
                     UNION ALL SELECT key FROM threads WHERE {wakes_at} <= ?) AND {parent} IS NULL"
        ));
        values.push(Value::from(integer(moment.as_millis())));
    }
    (conditions.join(" AND "), values)
}

#[cfg(test)]
mod tests {
    use art_core::journal::{ThreadStatus, Timestamp};

    use super::*;
    use crate::format;

    fn plan(filter: ThreadFilter) -> Vec<String> {
        let mut database = Connection::open_in_memory().unwrap();
        format::migrate(&mut database, format::MIGRATIONS).unwrap();
        create_indexes(&database).unwrap();
        let (sql, mut values) = statement(&filter);
        values.extend([50, 9_000].map(Value::from));
        let mut plan = database.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
        plan.query_map(params_from_iter(values), |row| row.get(3)).unwrap().map(Result::unwrap).collect()
    }

    #[test]
    fn a_page_of_threads_comes_from_an_index_without_sorting() {
        let all = ThreadFilter::default;
        assert_eq!(plan(all()), ["SCAN threads USING INDEX threads_by_recency"]);
        let filters = [
            ("status", all().with_status(ThreadStatus::Running)),
            ("agent", all().with_agent("billing")),
            ("user", all().with_user("u")),
            ("parent", all().with_parent("t")),
        ];
        for (name, filter) in filters {
            assert_eq!(plan(filter), [format!("SEARCH threads USING INDEX threads_by_{name} (<expr>=?)")]);
        }
    }

    #[test]
    fn the_threads_that_are_due_are_found_without_a_scan() {
        let plan = plan(ThreadFilter::default().with_due_by(Timestamp::now()));
        assert!(!plan.iter().any(|step| step.starts_with("SCAN")), "{plan:#?}");
    }
}
