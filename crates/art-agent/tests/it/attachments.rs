//! Pictures and documents from tools.

use art_agent::{Agent, Hook, RunResult, RunSettings, RunStatus, Verdict};
use art_core::{
    Error, ErrorKind, Media, Message, Phase, Prompt, Result, Role, ToolCall, ToolContext, ToolOutput, async_trait,
};
use art_testkit::ScriptedModel;
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;

use crate::support::*;

fn file(name: &str) -> Media {
    let start = if name.ends_with(".pdf") { "%PDF-" } else { "GIF89a" };
    Media::detect(format!("{start}{name}").as_bytes()).unwrap().with_name(name)
}

fn attached(prompt: &Prompt) -> Vec<String> {
    prompt.iter().flat_map(Message::attachments).filter_map(|media| media.name.clone()).collect()
}

/// Opens each of `files` in a turn of its own, and then answers.
fn opening(
    files: &'static [&str],
    refusal: impl Fn(&[String]) -> Option<Error> + Send + Sync + 'static,
) -> ScriptedModel {
    ScriptedModel::from_fn(move |prompt, options| {
        let opened = prompt.iter().filter(|message| message.role() == Role::Tool).count();
        match (refusal(&attached(prompt)), options.origin().phase(), files.get(opened)) {
            (Some(error), ..) => error.with_status(400).into(),
            (_, Some(Phase::Planning), _) => plan(json!([{"id": 1, "task": "Look.", "tools": ["open"]}])),
            (_, _, Some(name)) if !options.tools().is_empty() => call("open", name),
            _ => say("Seen."),
        }
    })
}

fn open() -> ToolRegistry {
    ToolRegistry::new().with(FnTool::new("open", "Opens a file.", async |Note { text }| file(&text))).unwrap()
}

fn opener(model: &ScriptedModel, settings: RunSettings) -> Agent {
    builder(model).tools(open()).settings(|_| settings).build()
}

async fn run(agent: &Agent, model: &ScriptedModel) -> RunResult {
    let result = agent.run("Look.").thread("t").await.unwrap();
    assert_eq!(result.status, RunStatus::Success);
    assert_replays(agent, "t", &result).await;
    assert_stores_its_prompts(agent, "t", model).await;
    result
}

async fn copies(agent: &Agent, name: &str) -> usize {
    let records = agent.threads().get("t").records().await.unwrap();
    json!(records).to_string().matches(&json!(file(name).source).to_string()).count()
}

#[tokio::test]
async fn a_picture_is_in_every_later_prompt_once_in_the_journal_and_only_named_in_json() {
    for settings in [RunSettings::default(), pes()] {
        let model = opening(&["a", "b"], |_| None);
        let agent = opener(&model, settings);
        let result = run(&agent, &model).await;

        assert_eq!(attached(&model.prompts().into_iter().rfind(Prompt::has_tool_attachments).unwrap()), ["a", "b"]);
        assert_eq!(copies(&agent, "a").await, 1);
        assert_eq!(result.tool_calls_made[0].output.attachments, [file("a")]);
        let json = json!(result);
        assert_eq!(json["tool_calls_made"][0]["attachments"], json!(["a, image/gif, 7 bytes"]));
        assert!(!json.to_string().contains("R0lGOD"));
        assert_eq!(json!(serde_json::from_value::<RunResult>(json.clone()).unwrap()), json);
    }
}

#[tokio::test]
async fn a_refused_picture_gives_way_to_a_note_and_the_same_run_goes_on() {
    for settings in [RunSettings::default(), pes()] {
        let bad = || Error::new(ErrorKind::InvalidRequest, "Could not process image");
        let model = opening(&["good", "bad", "later"], move |files| files.contains(&"bad".into()).then(bad));
        let agent = opener(&model, settings);
        run(&agent, &model).await;

        let last = model.prompts().into_iter().rfind(Prompt::has_tool_attachments).unwrap();
        assert_eq!(attached(&last), ["good", "later"]);
        assert!(all_text(&last).contains("because the provider refused it"));
        assert!(notices(&agent, "t").await[0].contains("attachments of the last tool results"));
        assert_eq!((copies(&agent, "good").await, copies(&agent, "bad").await), (1, 1));
    }
}

#[tokio::test]
async fn where_there_are_too_many_the_old_ones_go() {
    for (kind, words) in [(ErrorKind::InvalidRequest, "Too many images"), (ErrorKind::TooLarge, "Payload")] {
        let model = opening(&["a", "b", "c", "d"], move |files| (files.len() > 2).then(|| Error::new(kind, words)));
        run(&opener(&model, RunSettings::default()), &model).await;
        assert_eq!(attached(&model.prompts().pop().unwrap()), ["c", "d"]);
    }
}

#[tokio::test]
async fn a_document_that_overflows_the_window_is_left_out() {
    for window in [None, Some(100_000)] {
        let overflow = || Error::new(ErrorKind::ContextOverflow, "prompt is too long");
        let model = opening(&["book.pdf"], move |files| (!files.is_empty()).then(overflow));
        let mut settings = RunSettings::default();
        settings.context_window = window;
        run(&opener(&model, settings), &model).await;
        assert!(last_text(&model.prompts().pop().unwrap()).contains("too long for the context window"), "{window:?}");
    }
}

#[tokio::test]
async fn a_picture_that_was_not_at_fault_comes_back() {
    let model = ScriptedModel::new([call("open", "a")]);
    (0..2).for_each(|_| model.push(Error::new(ErrorKind::InvalidRequest, "bad option").with_status(400)));
    model.push("Seen.");
    let agent = opener(&model, RunSettings::default());
    agent.run("Look.").thread("t").await.unwrap_err();
    agent.run("Again.").thread("t").await.unwrap();
    assert_eq!(attached(&model.prompts().pop().unwrap()), ["a"]);
}

struct NoPictures;

#[async_trait]
impl Hook for NoPictures {
    async fn after_tool(&self, _: &ToolCall, output: &ToolOutput, _: &ToolContext) -> Result<Verdict<ToolOutput>> {
        Ok(if output.attachments.is_empty() { Verdict::Pass } else { Verdict::Block("no pictures".into()) })
    }
}

#[tokio::test]
async fn a_picture_that_a_hook_blocks_is_neither_sent_nor_stored() {
    let model = opening(&["a"], |_| None);
    let agent = builder(&model).tools(open()).hook(NoPictures).build();
    agent.run("Look.").thread("t").await.unwrap();
    assert_eq!((attached(&model.prompts()[1]), copies(&agent, "a").await), (vec![], 0));
}
