//! Summaries, order, paging and search.

use art_core::{
    Result,
    journal::{Journal, ThreadQuery, ThreadSummary},
};

use super::samples::{every_kind, said};

async fn ids(journal: &dyn Journal, query: ThreadQuery) -> Result<Vec<String>> {
    Ok(journal.list(&query).await?.iter().map(|thread| thread.id.to_string()).collect())
}

pub(super) async fn the_summary_follows_the_records(journal: &dyn Journal) -> Result<()> {
    let mut expected = ThreadSummary::new("summary".into());
    for record in every_kind().chunks(1) {
        journal.append(&expected.id, record).await?;
        expected.append(record)?;
        assert_eq!(journal.summary(&expected.id).await?.as_ref(), Some(&expected));
        assert_eq!(journal.list(&ThreadQuery::page(0, 10)).await?, std::slice::from_ref(&expected));
    }
    Ok(())
}

pub(super) async fn the_last_written_thread_comes_first(journal: &dyn Journal) -> Result<()> {
    // The records have one timestamp: order comes from the appends, never from a writer's clock.
    let [first, mut second] = [said(0, "hello"), said(1, "again")];
    second.at = first.at;
    for id in ["b", "c", "a"] {
        journal.append(&id.into(), std::slice::from_ref(&first)).await?;
    }
    assert_eq!(ids(journal, ThreadQuery::page(0, 10)).await?, ["a", "c", "b"]);
    journal.append(&"b".into(), &[second]).await?;
    assert!(journal.append(&"c".into(), &[first]).await.is_err());
    assert_eq!(ids(journal, ThreadQuery::page(0, 10)).await?, ["b", "a", "c"]);
    Ok(())
}

pub(super) async fn lists_are_paged(journal: &dyn Journal) -> Result<()> {
    let newest_first: Vec<_> = (0..12).rev().map(|number| format!("t{number}")).collect();
    for id in newest_first.iter().rev() {
        journal.append(&id.as_str().into(), &[said(0, "hello")]).await?;
    }
    let all = usize::MAX;
    let pages =
        [(0, 5, 0..5), (5, 5, 5..10), (10, 5, 10..12), (12, 5, 0..0), (0, 0, 0..0), (3, all, 3..12), (all, all, 0..0)];
    for (offset, limit, expected) in pages {
        let page = ids(journal, ThreadQuery::page(offset, limit)).await?;
        assert_eq!(page, newest_first[expected], "at offset {offset} with limit {limit}");
    }
    Ok(())
}

pub(super) async fn search_is_literal_and_ignores_case(journal: &dyn Journal) -> Result<()> {
    let threads = [("Trip-1", "Visit ÅRHUS"), ("b", "100% sure"), ("c", "a trip to Oslo"), ("d", "snake_case *")];
    for (id, title) in threads {
        journal.append(&id.into(), &[said(0, title), said(1, "later words")]).await?;
    }
    let searches: [(&str, &[&str]); 7] = [
        ("TRIP", &["c", "Trip-1"]),
        ("århus", &["Trip-1"]),
        ("%", &["b"]),
        ("_", &["d"]),
        ("*", &["d"]),
        ("later", &[]),
        ("", &["d", "c", "b", "Trip-1"]),
    ];
    for (text, expected) in searches {
        assert_eq!(ids(journal, ThreadQuery::page(0, 10).with_search(text)).await?, expected, "searching {text:?}");
    }
    let second = ids(journal, ThreadQuery::page(1, 1).with_search("trip")).await?;
    assert_eq!(second, ["Trip-1"], "a page counts only the threads that match");
    Ok(())
}
