//! The rules of the journal port.

mod appending;
mod claiming;
mod listing;
mod samples;
mod searching;
mod selecting;
mod snapshots;
mod waiting;

use art_core::journal::Journal;

use super::report::Report;

/// Checks a [`Journal`] against every rule of its port. `open` gives a new, empty journal for each check.
///
/// That appends and claims behave across a crash is left to the store's own tests.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// art_testkit::conformance::journal(|| async { art_core::journal::MemoryJournal::new() }).await;
/// # }
/// ```
///
/// # Panics
/// If a check fails.
pub async fn journal<J: Journal, F: Future<Output = J>>(mut open: impl FnMut() -> F) {
    let mut report = Report::default();
    macro_rules! run {
        ($($module:ident::$check:ident),* $(,)?) => {
            $(report.run(stringify!($check), $module::$check(&open().await)).await;)*
        };
    }
    run![
        appending::a_missing_thread_is_empty,
        appending::every_entry_round_trips,
        appending::a_skippable_record_comes_back_whole,
        appending::reads_are_paged,
        appending::a_wrong_sequence_number_conflicts,
        appending::a_batch_is_stored_whole_or_not_at_all,
        appending::a_deep_record_is_read_back_or_refused,
        appending::one_racing_writer_wins,
        appending::one_racing_decision_wins,
        appending::odd_thread_ids_stay_apart,
        appending::a_deleted_thread_starts_afresh,
        waiting::several_waits_are_answered_one_by_one,
        waiting::racing_answers_to_different_waits_all_count,
        waiting::a_signal_ends_its_wait_or_is_kept,
        waiting::a_child_is_answered_through_its_parent,
        listing::the_summary_follows_the_records,
        listing::the_last_written_thread_comes_first,
        listing::lists_are_paged,
        listing::search_is_literal_and_ignores_case,
        selecting::filters_keep_the_threads_that_match,
        selecting::threads_are_due_while_a_host_has_work_on_them,
        selecting::an_open_run_without_a_claim_is_interrupted,
        searching::every_question_and_answer_is_searched,
        searching::a_deleted_thread_is_not_found,
        searching::work_is_totalled_once,
        claiming::a_claim_is_exclusive_until_released,
        claiming::a_dropped_claim_ends,
        claiming::a_claim_does_not_stop_appends,
        claiming::one_racing_claim_wins,
        snapshots::a_snapshot_comes_back_whole_or_not_at_all,
        snapshots::a_snapshot_goes_with_its_thread,
    ];
    report.conclude();
}
