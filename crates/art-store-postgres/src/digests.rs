//! Searches and totals, from what `sql/digests-1.sql` keeps.

use art_core::{
    Result, async_trait,
    journal::{
        Matches, ThreadFilter, ThreadQuery, Timestamp, Totals,
        digest::{Amount, Batch, Digest, Index, Search, Stale, Tally, catch_up, hour_of, trigrams},
    },
};
use tokio_postgres::{Row, types::Type};

use crate::{
    PostgresJournal,
    connection::Parameter,
    rows::{self, column, index_key},
    select::{self, CONDITIONS, FilterValues},
};

const BATCH_THREADS: usize = 250;

#[async_trait]
impl Index for PostgresJournal {
    async fn next_batch(&self) -> Result<Batch> {
        let database = &self.database;
        let schema = &self.database.schema;
        let sql = format!("SELECT generation, recency, {schema}.settled_recency_1() FROM {schema}.digest_mark");
        let head = database.read(&sql, &[]).await?;
        let [generation, mark, settled] = [0, 1, 2].map(|index| column::<i64>(head.first(), index));
        let mut batch = Batch { generation: generation?, mark: mark?, ..Batch::default() };
        let settled = settled?;
        let sql = format!(
            "SELECT summary, recency, coalesce(bookmark, ''), coalesce(words, '') FROM (
                 SELECT key, summary, recency FROM {schema}.threads WHERE era >= $1 / 4096 AND recency >= $1
                 ORDER BY era, recency LIMIT {BATCH_THREADS}
             ) page LEFT JOIN {schema}.digests ON thread = key ORDER BY recency"
        );
        let page = database.read(&sql, &[(&batch.mark, Type::INT8)]).await?;
        batch.is_last = page.len() < BATCH_THREADS;
        for row in &page {
            let recency: i64 = column(Some(row), 1)?;
            batch.is_last |= recency > settled;
            batch.mark = recency.min(settled);
            // One damaged thread must not keep the others from being found.
            if let Ok(summary) = rows::summary(row) {
                let digest = Digest::stored(column(Some(row), 2)?, column(Some(row), 3)?);
                batch.threads.push(Stale::new(batch.mark, summary, digest));
            }
        }
        Ok(batch)
    }

    async fn store_batch(&self, Batch { generation, mark, threads, tally, .. }: Batch) -> Result<bool> {
        let keys: Vec<_> = threads.iter().map(|thread| index_key(thread.summary.id.as_str())).collect();
        let bookmarks: Vec<_> = threads.iter().map(|thread| thread.digest.bookmark()).collect();
        let words: Vec<_> = threads.iter().map(|thread| thread.has_new_words.then_some(&thread.digest.words)).collect();
        let spaced: Vec<_> = words.iter().map(|words| words.map(|it| Vec::from_iter(trigrams(it)).join(" "))).collect();
        let (hours, names, amounts): (Vec<_>, Vec<_>, Vec<_>) =
            tally.into_amounts().into_iter().map(|Amount { hour, name, amount }| (hour, name, amount)).collect();
        let parameters: [Parameter; _] = [
            (&generation, Type::INT8),
            (&mark, Type::INT8),
            (&keys, Type::BYTEA_ARRAY),
            (&bookmarks, Type::TEXT_ARRAY),
            (&words, Type::TEXT_ARRAY),
            (&spaced, Type::TEXT_ARRAY),
            (&hours, Type::INT8_ARRAY),
            (&names, Type::TEXT_ARRAY),
            (&amounts, Type::INT8_ARRAY),
        ];
        let sql = format!("SELECT {}.store_digests_1($1, $2, $3, $4, $5, $6, $7, $8, $9)", self.database.schema);
        column(self.database.read(&sql, &parameters).await?.first(), 0)
    }
}

/// The index gives the threads that have the trigrams, and their words settle it. PostgreSQL's own parser is not used,
/// so that a search finds what it does in every other store.
pub(crate) async fn search(journal: &PostgresJournal, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
    let search = Search::of(query)?;
    let wanted = FilterValues::new(filter, None);
    let coverage = catch_up(journal).await?;
    let quoted = |trigram: &&str| format!("'{}'", trigram.replace('\\', r"\\").replace('\'', "''"));
    let all_trigrams = search.trigrams().iter().map(quoted).reduce(|all, next| format!("{all} & {next}"));
    let mut parameters = wanted.parameters().to_vec();
    parameters.extend([(&all_trigrams as _, Type::TEXT), (&search.words as _, Type::TEXT_ARRAY)]);
    // `OFFSET 0` keeps the planner from joining whole tables, when a page needs only its first rows.
    let sql = format!(
        "SELECT summary FROM {0}.digests,
             LATERAL (SELECT summary FROM {0}.threads WHERE key = thread AND {CONDITIONS} OFFSET 0) wanted
         WHERE ($7 IS NULL OR trigrams @@ $7::tsquery)
           AND NOT EXISTS (SELECT FROM unnest($8) word WHERE strpos(words, word) = 0 OFFSET 0)
         ORDER BY place DESC {1}",
        journal.database.schema,
        select::window(query.offset, query.limit)
    );
    let found = journal.database.read(&sql, &parameters).await?;
    Ok(Matches::new(found.iter().map(rows::summary).collect::<Result<_>>()?, coverage))
}

pub(crate) async fn totals(journal: &PostgresJournal, since: Timestamp) -> Result<Totals> {
    let coverage = catch_up(journal).await?;
    let sql = format!("SELECT hour, name, amount FROM {}.totals WHERE hour >= $1", journal.database.schema);
    let rows = journal.database.read(&sql, &[(&hour_of(since), Type::INT8)]).await?;
    let amount = |row: &Row| {
        Ok(Amount { hour: column(Some(row), 0)?, name: column(Some(row), 1)?, amount: column(Some(row), 2)? })
    };
    let amounts = rows.iter().map(amount).collect::<Result<Vec<_>>>()?;
    Ok(Totals::new(Tally::of(amounts).since(since), coverage))
}
