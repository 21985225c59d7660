use std::sync::atomic::{AtomicUsize, Ordering};

use art_agent::{Filter, RunSettings, RunStatus};
use art_core::{CallOptions, ErrorKind, Role, Usage, journal::Entry};
use art_testkit::ScriptedModel;

use crate::support::*;

fn is_summary(options: &CallOptions) -> bool {
    options.origin().call_context.as_ref().is_some_and(|context| context.as_str() == "COMPACTION")
}

/// Sends 20 long notes, and overflows past `most_bytes`.
fn chatty(most_bytes: usize) -> ScriptedModel {
    let sent = AtomicUsize::new(0);
    ScriptedModel::from_fn(move |prompt, options| match () {
        () if all_text(prompt).len() > most_bytes => fail(ErrorKind::ContextOverflow),
        () if is_summary(options) => say("Notes were sent."),
        () if sent.fetch_add(1, Ordering::Relaxed) < 20 => call("send", &"x".repeat(800)).with_usage(Usage::default()),
        () => say("done"),
    })
}

#[tokio::test]
async fn old_exchanges_give_way_near_the_window_and_on_overflow() {
    for (window, most_bytes) in [(Some(2000), usize::MAX), (None, 4000)] {
        let mut settings = RunSettings::default().with_system_prompt("Rules.").with_max_iterations(None);
        settings.context_window = window;
        let model = chatty(most_bytes);
        let agent = agent(&model, settings);

        let result = agent.run("The question.").thread("t").await.unwrap();

        assert_eq!((result.status, result.tool_calls_made.len(), result.iterations), (RunStatus::Success, 20, 21));
        for seen in model.calls().iter().filter(|seen| !is_summary(&seen.options)) {
            seen.prompt.validate().unwrap();
            assert_eq!(seen.prompt[0].text(), "Rules.");
            assert!(seen.prompt.iter().any(|message| message.text() == "The question."));
            assert!(all_text(&seen.prompt).len() < 5000);
        }
        assert!(model.prompts().last().unwrap()[1].text().ends_with("Notes were sent."));
        let thread = agent.threads().get("t");
        assert_eq!(thread.history(Filter::only([Role::Tool])).await.unwrap().len(), 20, "the originals are kept");

        let records = thread.records().await.unwrap();
        let stored = records.iter().filter_map(|record| match record.entry() {
            Entry::ModelRequested(request) => Some(request.prompt.resolve(&records)),
            _ => None,
        });
        assert_eq!(stored.collect::<Vec<_>>(), model.prompts(), "the journal gives each prompt as it was sent");
        assert_eq!(art_agent::replay("t", &records).unwrap().tool_calls_made, result.tool_calls_made);
    }
}

#[tokio::test]
async fn two_compactions_that_do_not_help_end_in_the_overflow() {
    let model = ScriptedModel::from_fn(|prompt, options| match () {
        () if is_summary(options) => say("Summary."),
        () if all_text(prompt).contains("Too long.") => fail(ErrorKind::ContextOverflow),
        () => say(&"word ".repeat(100)),
    });
    let agent = builder(&model).build();
    for _ in 0..8 {
        agent.run("Fine.").thread("t").await.unwrap();
    }
    let failure = agent.run("Too long.").thread("t").await.unwrap_err();
    assert_eq!(failure.error().kind(), ErrorKind::ContextOverflow);
    let records = agent.threads().get("t").records().await.unwrap();
    assert_eq!(records.iter().filter(|record| matches!(record.entry(), Entry::Compacted(_))).count(), 2);
    assert_eq!(agent.run("Fine.").thread("t").await.unwrap().status, RunStatus::Success);
}
