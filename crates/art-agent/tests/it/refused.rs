//! What a provider refuses costs one turn, never the thread.

use art_agent::{Agent, RunSettings, RunStatus};
use art_core::{Error, ErrorKind, Media, Message, Part, Phase, Prompt, Role};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::support::*;

fn with_picture(text: &str, bytes: &[u8]) -> Message {
    Message::new(Role::User, [Part::Image(Media::from_bytes("image/png", bytes)), Part::text(text)])
}

fn pictures(prompt: &Prompt) -> usize {
    prompt.iter().flat_map(Message::parts).filter(|part| matches!(part, Part::Image(_))).count()
}

fn refusing(kind: ErrorKind, is_bad: impl Fn(&Prompt) -> bool + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::from_fn(move |prompt, options| match options.origin().phase() {
        _ if is_bad(prompt) => Error::new(kind, "refused").with_status(400).into(),
        Some(Phase::Planning) => plan(json!([])),
        _ if last_text(prompt) == "Send it." => call("send", "poison"),
        _ => say("fine"),
    })
}

async fn assert_answers(agent: &Agent, model: &ScriptedModel, question: &str) -> Prompt {
    let result = agent.run(question).thread("t").await.unwrap();
    assert_eq!(result.status, RunStatus::Success);
    assert_replays(agent, "t", &result).await;
    assert_stores_its_prompts(agent, "t", model).await;
    model.prompts().pop().unwrap()
}

#[tokio::test]
async fn a_damaged_picture_is_left_out_and_good_ones_stay() {
    for settings in [RunSettings::default(), pes()] {
        let bad = with_picture("What is this?", b"bad");
        let seen = bad.clone();
        let model = refusing(ErrorKind::InvalidRequest, move |prompt| prompt.contains(&seen));
        let agent = agent(&model, settings);
        agent.run(with_picture("Look.", b"good")).thread("t").await.unwrap();
        agent.run(bad).thread("t").await.unwrap_err();

        let prompt = assert_answers(&agent, &model, "Forget it.").await;

        assert!(pictures(&prompt) == 1 && all_text(&prompt).contains("What is this?"));
        assert!(notices(&agent, "t").await.last().unwrap().contains("attachments of an unanswered turn"));
        let before = model.calls().len();
        agent.run("And now?").thread("t").await.unwrap();
        assert!(model.prompts()[before..].iter().all(|prompt| pictures(prompt) == 1), "it stays left out");
    }
}

#[tokio::test]
async fn refused_text_is_left_out_whoever_wrote_it() {
    for kind in [ErrorKind::InvalidRequest, ErrorKind::ContentFilter] {
        for question in ["Here is poison.", "Send it."] {
            let model = refusing(kind, |prompt| all_text(prompt).contains("poison"));
            let agent = agent(&model, RunSettings::default());
            agent.run("Remember 7.").thread("t").await.unwrap();
            agent.run(question).thread("t").await.unwrap_err();
            let prompt = assert_answers(&agent, &model, "Hello.").await;
            assert!(all_text(&prompt).contains("left out"), "{kind}, {question}");
            assert!(all_text(&prompt).contains("Remember 7."));
        }
    }
}

#[tokio::test]
async fn a_run_whose_tool_output_was_refused_can_be_resumed() {
    let model = refusing(ErrorKind::ContentFilter, |prompt| all_text(prompt).contains("poison"));
    let agent = agent(&model, RunSettings::default());
    agent.run("Send it.").thread("t").await.unwrap_err();
    assert_eq!(agent.resume("t").await.unwrap().tool_calls_made.len(), 1);
    assert!(all_text(&model.prompts().pop().unwrap()).contains("The call was made"));
}

#[tokio::test]
async fn pictures_that_add_up_to_a_body_limit_give_way() {
    let model = refusing(ErrorKind::TooLarge, |prompt| pictures(prompt) > 2);
    let agent = agent(&model, RunSettings::default());
    for _ in 0..3 {
        agent.run(with_picture("Look.", b"good")).thread("t").await.unwrap();
    }
    assert_eq!(pictures(&model.prompts().pop().unwrap()), 1);
}

#[tokio::test]
async fn a_refusal_with_another_cause_costs_no_history() {
    let model = refusing(ErrorKind::InvalidRequest, |prompt| prompt[0].role() == Role::System);
    let agent = agent(&model, RunSettings::default());
    agent.run(with_picture("Look.", b"good")).thread("t").await.unwrap();
    for question in ["One.", "Two."] {
        agent.run(question).thread("t").guidance("A setting that is refused.").await.unwrap_err();
    }
    let prompt = assert_answers(&agent, &model, "Three.").await;
    assert_eq!((pictures(&prompt), all_text(&prompt).as_str()), (1, "Look.\nfine\nOne.\nTwo.\nThree."));
}

#[tokio::test]
async fn a_question_larger_than_the_window_is_neither_summarised_nor_kept() {
    let model = refusing(ErrorKind::ContextOverflow, |prompt| all_text(prompt).len() > 8_000);
    let agent = agent(&model, RunSettings::default().with_context_window(2_000));
    agent.run("Remember 7.").thread("t").await.unwrap();
    let failure = agent.run("word ".repeat(100_000)).thread("t").await.unwrap_err();
    assert_eq!(failure.error().kind(), ErrorKind::ContextOverflow);
    assert!(all_text(&assert_answers(&agent, &model, "Hello.").await).contains("Remember 7."));
    assert_eq!(model.calls().len(), 3);
}

#[tokio::test]
async fn a_long_tool_output_that_the_summariser_refuses_too_costs_only_itself() {
    let model = ScriptedModel::from_fn(|prompt, _| match all_text(prompt) {
        text if text.len() > 8_000 => fail(ErrorKind::ContextOverflow),
        text if text.contains("poison") => fail(ErrorKind::ContentFilter),
        text if text.starts_with("You shorten") => say(&prompt[1].text()),
        text if text.ends_with("Fetch.") && !text.contains("calls fetch") => call("fetch", ""),
        _ => say("fine"),
    });
    let fetch = art_tools::FnTool::new("fetch", "", async |_: Note| "poison ".repeat(2_000));
    let agent = builder(&model).tools(art_tools::ToolRegistry::new().with(fetch).unwrap());
    let agent = agent.settings(|it| it.with_context_window(2_000)).build();
    agent.run("Remember 7.").thread("t").await.unwrap();
    assert!(all_text(&assert_answers(&agent, &model, "Fetch.").await).contains("Remember 7."));
    assert!(notices(&agent, "t").await[0].contains("leaves out messages that the provider refused"));
}
