use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use art_agent::{Agent, Filter, RunSettings, RunStatus};
use art_core::{
    CallOptions, ErrorKind, EventStream, FinishReason, Message, Prompt, ProviderConfig, ReasoningEngine, Role,
    ToolContext, Usage, async_trait, journal::Entry,
};
use art_testkit::{ScriptedModel, ScriptedReply};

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
        assert_stores_its_prompts(&agent, "t", &model).await;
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

const WINDOW: usize = 2_000;

fn facts(text: &str) -> Vec<&str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| word.starts_with("FACT")).collect()
}

/// A model with a window, whose summariser keeps every fact unless `instead` has a reply.
fn windowed(instead: impl Fn() -> Option<ScriptedReply> + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::from_fn(move |prompt, options| match () {
        () if all_text(prompt).len() > 4 * WINDOW => fail(ErrorKind::ContextOverflow),
        () if is_summary(options) => {
            instead().unwrap_or_else(|| say(&format!("Kept: {}", facts(&all_text(prompt)).join(" "))))
        }
        () => say("fine"),
    })
}

fn small_window() -> RunSettings {
    RunSettings::default().with_context_window(WINDOW as u64)
}

async fn tell(agent: &Agent, facts: std::ops::Range<usize>) {
    for fact in facts {
        let result = agent.run(format!("{} FACT{fact}", "word ".repeat(200))).thread("t").await.unwrap();
        assert_eq!(result.status, RunStatus::Success);
        assert_replays(agent, "t", &result).await;
    }
}

fn known_facts(model: &ScriptedModel) -> usize {
    facts(&all_text(&model.prompts().pop().unwrap())).into_iter().collect::<std::collections::HashSet<_>>().len()
}

#[tokio::test]
async fn a_summariser_that_keeps_all_it_is_shown_loses_nothing() {
    for settings in [small_window(), RunSettings::default()] {
        let model = windowed(|| None);
        let agent = agent(&model, settings);
        tell(&agent, 0..40).await;
        assert_eq!(known_facts(&model), 40);
        assert_stores_its_prompts(&agent, "t", &model).await;
    }
}

#[tokio::test]
async fn a_message_longer_than_the_window_is_read_in_pieces() {
    let model = windowed(|| None);
    let long: String = (0..30).map(|fact| format!("FACT{fact} {}", "wörd ".repeat(300))).collect();
    let history = [Message::user(long), Message::assistant("Noted.")];
    agent(&model, small_window()).run("Go.").history(history).await.unwrap();
    assert_eq!(known_facts(&model), 30);
}

#[tokio::test]
async fn a_bad_summary_is_announced_ends_no_run_and_is_made_up_for() {
    let bad: [fn() -> ScriptedReply; 5] = [
        || say("The user began by").with_finish(FinishReason::Length),
        || say(""),
        || fail(ErrorKind::Server),
        || fail(ErrorKind::Auth),
        || say(&"longer ".repeat(2_000)),
    ];
    for reply in bad {
        let is_broken = Arc::new(AtomicBool::new(false));
        let breaks = is_broken.clone();
        let model = windowed(move || breaks.load(Ordering::Relaxed).then(reply));
        let agent = agent(&model, small_window());
        tell(&agent, 0..8).await;
        is_broken.store(true, Ordering::Relaxed);
        tell(&agent, 8..20).await;

        let notices = notices(&agent, "t").await;
        assert!(
            notices.iter().any(|it| it.contains("stays as it is")) && notices.iter().any(|it| it.contains("shortened"))
        );
        assert!(
            all_text(&model.prompts().pop().unwrap()).contains("Kept: FACT0 FACT1"),
            "the earlier summary is whole"
        );
        is_broken.store(false, Ordering::Relaxed);
        tell(&agent, 20..26).await;
        assert_eq!(known_facts(&model), 26);
    }
}

#[tokio::test]
async fn a_large_system_prompt_does_not_bring_a_summary_on_every_turn() {
    let model = ScriptedModel::from_fn(|prompt, options| match () {
        () if is_summary(options) => say("Sums."),
        () if prompt.len() < 14 => calculate("1"),
        () => say("done"),
    });
    let settings = small_window().with_system_prompt("Rule. ".repeat(950));
    let result = agent(&model, settings).run("Go.").await.unwrap();
    assert_eq!((result.status, result.model_calls), (RunStatus::Success, 7));
}

/// Knows its window only once it has been called, as a local server does.
struct Learning(ScriptedModel);

#[async_trait]
impl ReasoningEngine for Learning {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> art_core::Result<EventStream> {
        self.0.call(prompt, options).await
    }

    fn context_window(&self, _: &ProviderConfig) -> Option<u64> {
        (!self.0.calls().is_empty()).then_some(WINDOW as u64)
    }
}

#[tokio::test]
async fn the_engines_window_holds_as_soon_as_it_is_known() {
    let model = chatty(usize::MAX);
    let builder = Agent::builder(Learning(model.clone()), ProviderConfig::new("test", "model"));
    let agent = builder.tools(tools(&Effects::default())).tool_context(ToolContext::new().with_autonomous(false));
    let agent = agent.settings(|it| it.with_max_iterations(None)).build();
    let result = agent.run("Go.").thread("t").await.unwrap();
    assert!(model.prompts().iter().all(|prompt| all_text(prompt).len() < 4 * WINDOW));
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn a_requested_compaction_leaves_the_summary_alone_and_replays() {
    let model =
        ScriptedModel::from_fn(|_, options| if is_summary(options) { say("Ann likes tea.") } else { say("Noted.") });
    let agent = builder(&model).build();
    assert_eq!(agent.compact("t").await.unwrap_err().error().kind(), ErrorKind::NotFound);
    for message in ["I am Ann.", "I like tea."] {
        agent.run(message).thread("t").await.unwrap();
    }

    let compacted = agent.compact("t").await.unwrap();

    assert_eq!((compacted.status, compacted.answer()), (RunStatus::Success, Some("Ann likes tea.")));
    assert_eq!(compacted.model_calls, 1);
    assert!(last_text(&model.prompts()[2]).ends_with("User: I like tea.\nAssistant: Noted."));
    assert_replays(&agent, "t", &compacted).await;
    let again = agent.compact("t").await.unwrap();
    assert_eq!((again.status, again.model_calls), (RunStatus::Partial, 0));
    let next = agent.run("And?").thread("t").await.unwrap();
    assert_eq!(all_text(&model.prompts()[3]), "Summary of what came before:\nAnn likes tea.\nAnd?");
    assert_replays(&agent, "t", &next).await;
}

#[tokio::test]
async fn a_requested_compaction_that_fails_keeps_the_history() {
    let model =
        ScriptedModel::from_fn(|_, options| if is_summary(options) { fail(ErrorKind::Auth) } else { say("Noted.") });
    let agent = builder(&model).build();
    agent.run("I am Ann.").thread("t").await.unwrap();

    let failed = agent.compact("t").await.unwrap();

    assert_eq!((failed.status, failed.answer()), (RunStatus::Partial, None));
    assert!(notices(&agent, "t").await[0].contains("it broke"));
    assert_replays(&agent, "t", &failed).await;
    agent.run("And?").thread("t").await.unwrap();
    assert_eq!(all_text(model.prompts().last().unwrap()), "I am Ann.\nNoted.\nAnd?");
}

#[tokio::test]
async fn a_requested_compaction_that_was_cancelled_is_resumed_as_one() {
    let model = ScriptedModel::from_fn(|_, options| if is_summary(options) { say("Ann.") } else { say("Noted.") });
    let agent = builder(&model).build();
    agent.run("I am Ann.").thread("t").await.unwrap();
    let token = art_core::CancelToken::new();
    token.cancel();

    assert_eq!(agent.compact("t").cancel_token(token).await.unwrap().status, RunStatus::Cancelled);

    assert_eq!(agent.resume("t").await.unwrap().answer(), Some("Ann."));
}
