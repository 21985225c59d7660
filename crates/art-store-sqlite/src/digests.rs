//! The full-text index and the totals, which catch up with the threads when somebody asks.

use art_core::{
    Result, async_trait,
    journal::{
        Matches, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals,
        digest::{Amount, Batch, Digest, Index, Search, Stale, Tally, catch_up, hour_of},
    },
};
use rusqlite::{Connection, TransactionBehavior, params_from_iter, types::Value};

use crate::{
    SqliteJournal,
    fault::Fault,
    queries::{begin, integer, parse_summary},
    select,
};

const BATCH_THREADS: usize = 250;

/// None of this is part of the format, and no append touches it. The foreign key and the triggers make an earlier
/// release take a thread's words out too when it deletes the thread.
///
/// A recency can be given again once its thread is deleted, so a deletion may move the mark back.
const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS digests (
        place    INTEGER PRIMARY KEY,
        thread   INTEGER NOT NULL UNIQUE REFERENCES threads (key) ON DELETE CASCADE,
        bookmark TEXT NOT NULL,
        words    TEXT NOT NULL
    ) STRICT;
    CREATE VIRTUAL TABLE IF NOT EXISTS digest_words USING fts5 (
        words, content = digests, content_rowid = place,
        tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0
    );
    INSERT INTO digest_words (digest_words, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER IF NOT EXISTS forget_words AFTER DELETE ON digests BEGIN
        INSERT INTO digest_words (digest_words, rowid, words) VALUES ('delete', old.place, old.words);
    END;
    CREATE TABLE IF NOT EXISTS totals (
        hour   INTEGER NOT NULL,
        name   TEXT NOT NULL,
        amount INTEGER NOT NULL,
        PRIMARY KEY (hour, name)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS digest_mark (generation INTEGER NOT NULL, recency INTEGER NOT NULL) STRICT;
    INSERT INTO digest_mark SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM digest_mark);
    CREATE TRIGGER IF NOT EXISTS rewind_digest_mark AFTER DELETE ON threads BEGIN
        UPDATE digest_mark
        SET generation = generation + 1, recency = min(recency, coalesce((SELECT max(recency) FROM threads), 0));
    END;
";

/// The thread at the mark is read again, since the most recent thread keeps its recency as it grows.
const NEXT_THREADS: &str = "
    SELECT recency, summary, coalesce(bookmark, ''), coalesce(words, '') FROM threads LEFT JOIN digests ON thread = key
    WHERE recency >= ?1 ORDER BY recency LIMIT ?2";

const ADD_AMOUNT: &str =
    "INSERT INTO totals VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount";

#[async_trait]
impl Index for SqliteJournal {
    async fn next_batch(&self) -> Result<Batch> {
        if !self.reading(|database| Ok(database.table_exists(None, "digest_mark")?)).await? {
            self.writing(create_tables).await?;
        }
        self.reading(next_batch).await
    }

    async fn store_batch(&self, batch: Batch) -> Result<bool> {
        self.writing(move |database| store_batch(database, batch)).await
    }
}

fn create_tables(database: &mut Connection) -> Result<(), Fault> {
    let transaction = begin(database, TransactionBehavior::Immediate)?;
    transaction.execute_batch(CREATE)?;
    Ok(transaction.commit()?)
}

fn next_batch(database: &mut Connection) -> Result<Batch, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    let (generation, mark) = transaction.query_row("SELECT * FROM digest_mark", [], |row| row.try_into())?;
    let mut batch = Batch { generation, mark, ..Batch::default() };
    let mut select = transaction.prepare_cached(NEXT_THREADS)?;
    let rows = select.query_map((mark, integer(BATCH_THREADS)), |row| row.try_into())?;
    let rows: Vec<(i64, String, String, String)> = rows.collect::<Result<_, _>>()?;
    batch.is_last = rows.len() < BATCH_THREADS;
    for (recency, summary, bookmark, words) in rows {
        batch.mark = recency;
        // One damaged thread must not keep the others from being found.
        if let Ok(summary) = parse_summary(&summary) {
            batch.threads.push(Stale::new(recency, summary, Digest::stored(&bookmark, words)));
        }
    }
    Ok(batch)
}

fn store_batch(database: &mut Connection, batch: Batch) -> Result<bool, Fault> {
    let transaction = begin(database, TransactionBehavior::Immediate)?;
    let move_mark = "UPDATE digest_mark SET generation = generation + 1, recency = ?2 WHERE generation = ?1";
    if transaction.execute(move_mark, (batch.generation, batch.mark))? == 0 {
        return Ok(false);
    }
    let mut reworded = Vec::new();
    for Stale { summary, digest, has_new_words, .. } in &batch.threads {
        let mut find = transaction.prepare_cached("SELECT key FROM threads WHERE id = ?1")?;
        let key: i64 = find.query_row([summary.id.as_str()], |row| row.get(0))?;
        if *has_new_words {
            // A new row has the last place, which makes its thread the first to be found.
            transaction.prepare_cached("DELETE FROM digests WHERE thread = ?1")?.execute([key])?;
            let mut insert = transaction.prepare_cached("INSERT INTO digests VALUES (NULL, ?1, ?2, ?3)")?;
            reworded.push((insert.insert((key, digest.bookmark(), &digest.words))?, &digest.words));
        } else {
            let mut update = transaction.prepare_cached("UPDATE digests SET bookmark = ?2 WHERE thread = ?1")?;
            update.execute((key, digest.bookmark()))?;
        }
    }
    // All together, since FTS5 writes out what it has gathered whenever a statement with a trigger begins.
    for row in reworded {
        transaction.prepare_cached("INSERT INTO digest_words (rowid, words) VALUES (?1, ?2)")?.execute(row)?;
    }
    for Amount { hour, name, amount } in batch.tally.into_amounts() {
        transaction.prepare_cached(ADD_AMOUNT)?.execute((hour, name, amount))?;
    }
    transaction.commit()?;
    Ok(true)
}

pub(crate) async fn search(journal: &SqliteJournal, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
    let search = Search::of(query)?;
    let filter = filter.clone();
    let query = query.clone();
    let coverage = catch_up(journal).await?;
    let found = journal.reading(move |database| matching(database, &search, &filter, &query)).await?;
    Ok(Matches::new(found, coverage))
}

pub(crate) async fn totals(journal: &SqliteJournal, since: Timestamp) -> Result<Totals> {
    let coverage = catch_up(journal).await?;
    let tally = journal.reading(move |database| tally(database, since)).await?;
    Ok(Totals::new(tally.since(since), coverage))
}

fn matching(
    database: &mut Connection,
    search: &Search,
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Vec<ThreadSummary>, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    let (sql, mut values) = statement(search, filter);
    values.extend([integer(query.limit), integer(query.offset)].map(Value::from));
    let mut select = transaction.prepare(&sql)?;
    let found = select.query_map(params_from_iter(values), |row| row.get::<_, String>(0))?;
    found.map(|json| parse_summary(&json?)).collect()
}

/// The index gives the threads that have the trigrams, in order, and their words settle it.
fn statement(search: &Search, filter: &ThreadFilter) -> (String, Vec<Value>) {
    let (mut conditions, mut values) = select::conditions(filter);
    for word in &search.words {
        conditions += " AND instr(digests.words, ?)";
        values.push(word.clone().into());
    }
    let trigrams: Vec<_> = search.trigrams().iter().map(|it| format!("\"{}\"", it.replace('"', "\"\""))).collect();
    let (source, order) = if trigrams.is_empty() {
        ("digests", "place")
    } else {
        conditions += " AND digest_words MATCH ?";
        values.push(trigrams.join(" ").into());
        ("digest_words CROSS JOIN digests ON place = digest_words.rowid", "digest_words.rowid")
    };
    let joined = format!("{source} CROSS JOIN threads ON key = thread");
    (format!("SELECT summary FROM {joined} WHERE {conditions} ORDER BY {order} DESC LIMIT ? OFFSET ?"), values)
}

fn tally(database: &mut Connection, since: Timestamp) -> Result<Tally, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    let mut select = transaction.prepare_cached("SELECT hour, name, amount FROM totals WHERE hour >= ?1")?;
    let amounts = select
        .query_map([hour_of(since)], |row| Ok(Amount { hour: row.get(0)?, name: row.get(1)?, amount: row.get(2)? }))?;
    Ok(Tally::of(amounts.collect::<Result<Vec<_>, _>>()?))
}
