use art_core::{
    Result, ThreadId, async_trait,
    journal::{Journal, MemoryJournal, Record, ThreadClaim, ThreadQuery, ThreadSummary},
};
use art_testkit::conformance;

use crate::findings;

#[tokio::test]
async fn the_memory_journal_conforms() {
    conformance::journal(|| async { MemoryJournal::new() }).await;
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    AppendsOneByOne,
    FoldsCase,
    CapsReads,
    StoresUnreadableJson,
    ListsOldestFirst,
    GrantsEveryClaim,
    LeaksClaims,
}

struct Faulty(MemoryJournal, Fault);

#[async_trait]
impl Journal for Faulty {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        let thread = if self.1 == Fault::FoldsCase { thread.as_str().to_lowercase().into() } else { thread.clone() };
        for batch in records.chunks(if self.1 == Fault::AppendsOneByOne { 1 } else { usize::MAX }) {
            self.0.append(&thread, batch).await?;
        }
        Ok(())
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        let records =
            self.0.read(thread, from, if self.1 == Fault::CapsReads { limit.min(1000) } else { limit }).await?;
        if self.1 == Fault::StoresUnreadableJson {
            return records.iter().map(|record| Record::from_json(&record.to_json()?)).collect();
        }
        Ok(records)
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        self.0.summary(thread).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        let mut threads = self.0.list(query).await?;
        if self.1 == Fault::ListsOldestFirst {
            threads.reverse();
        }
        Ok(threads)
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        self.0.delete(thread).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        match self.1 {
            Fault::GrantsEveryClaim => Ok(ThreadClaim::new(async {})),
            Fault::LeaksClaims => {
                let claim = std::mem::ManuallyDrop::new(self.0.claim(thread).await?);
                Ok(ThreadClaim::new(async { std::mem::ManuallyDrop::into_inner(claim).release().await }))
            }
            _ => self.0.claim(thread).await,
        }
    }
}

#[tokio::test]
async fn a_journal_with_only_the_required_methods_conforms() {
    conformance::journal(|| async { Faulty(MemoryJournal::new(), Fault::None) }).await;
}

#[tokio::test(start_paused = true)]
async fn the_suite_names_the_rule_that_a_journal_breaks() {
    let faults = [
        (Fault::AppendsOneByOne, "a_batch_is_stored_whole_or_not_at_all"),
        (Fault::FoldsCase, "odd_thread_ids_stay_apart"),
        (Fault::CapsReads, "reads_are_paged"),
        (Fault::StoresUnreadableJson, "a_deep_record_is_read_back_or_refused"),
        (Fault::ListsOldestFirst, "the_last_written_thread_comes_first"),
        (Fault::GrantsEveryClaim, "one_racing_claim_wins"),
        (Fault::LeaksClaims, "a_dropped_claim_ends"),
    ];
    for (fault, rule) in faults {
        let found = findings(conformance::journal(|| async { Faulty(MemoryJournal::new(), fault) })).await;
        assert!(found.contains(rule), "{rule} is not among {found}");
    }
}
