use art_core::{
    AdapterOptions, CallOptions, Error, ErrorKind, Message, Prompt, ReasoningEngine, Reply, Result, ToolSpec,
};
use art_testkit::{Recorder, Replayer, ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::options;

async fn ask(engine: &impl ReasoningEngine, prompt: impl Into<Prompt>, options: &CallOptions) -> Result<Reply> {
    engine.call(&prompt.into(), options).await?.reply().await
}

async fn recorded(prompt: impl Into<Prompt>, options: &CallOptions) -> Replayer {
    let recorder = Recorder::new(ScriptedModel::new(["Fine."]));
    ask(&recorder, prompt, options).await.unwrap();
    Replayer::parse(&recorder.to_json_lines()).unwrap()
}

#[tokio::test]
async fn replies_and_failures_replay_from_a_file_in_any_order() {
    let recorder = Recorder::new(ScriptedModel::new([
        ScriptedReply::new().with_thinking("Hm.").with_tool_call("add", json!({"a": 1})),
        Error::new(ErrorKind::Overloaded, "busy").with_status(529).into(),
        ScriptedReply::text("Half").then_cut(),
    ]));
    let prompt = |question| [Message::system("Be brief."), Message::user(question)];
    let mut outcomes = Vec::new();
    for question in ["one", "two", "three"] {
        outcomes.push((question, ask(&recorder, prompt(question), &options()).await));
    }
    assert_eq!(recorder.to_json_lines().matches("Be brief.").count(), 1, "a line repeats the one before");
    let folder = tempfile::tempdir().unwrap();
    recorder.save(folder.path().join("new/run.jsonl")).unwrap();

    let replayer = Replayer::load(folder.path().join("new/run.jsonl")).unwrap();
    assert_eq!(replayer.finish().unwrap_err().message(), "3 of the 3 recorded calls were never made");
    for (question, outcome) in outcomes.into_iter().rev() {
        assert_eq!(ask(&replayer, prompt(question), &options()).await, outcome);
    }
    replayer.finish().unwrap();
    let error = ask(&replayer, prompt("one"), &options()).await.unwrap_err();
    assert_eq!(error.message(), "the recording ends after 3 model calls, and another was made");
}

#[tokio::test]
async fn a_changed_prompt_diverges_with_a_diff() {
    let prompt = |tone| [Message::system(format!("You help.\nBe {tone}.")), Message::user("Hello")];
    let replayer = recorded(prompt("brief"), &options()).await;
    let error = ask(&replayer, prompt("kind"), &options()).await.unwrap_err();
    let diff = "--- recorded\n+++ now\n@@ -1,5 +1,5 @@\n [system]\n You help.\n-Be brief.\n+Be kind.\n [user]\n Hello";
    assert_eq!(error, Error::new(ErrorKind::Diverged, format!("model call 1 is not as recorded:\n{diff}")));
    assert_eq!(replayer.finish(), Err(error));

    let tolerant = replayer.with_normaliser(|text| text.replace("kind", "brief"));
    assert_eq!(ask(&tolerant, prompt("kind"), &options()).await.unwrap().text(), "Fine.");
}

#[tokio::test]
async fn a_changed_tool_diverges() {
    let offering = |about| options().with_tools([ToolSpec::new("add", about, json!({}))].into_iter().collect());
    let error = ask(&recorded("Go", &offering("Adds.")).await, "Go", &offering("Sums.")).await.unwrap_err();
    assert!(error.message().contains(" [tool add]\n-Adds.\n+Sums."), "{error}");
}

#[tokio::test]
async fn keys_are_removed_wherever_they_stand_and_still_match() {
    let secret = AdapterOptions::new().with_api_key("sk-0123456789").with_header("x-token", "Bearer tok-abcdef");
    let options = options().with_provider(options().provider().clone().with_options(secret));
    let reply = ScriptedReply::tokens(["It is sk-01", "23456789."]).with_tool_call("log", json!(["pass\"word!"]));
    let recorder = Recorder::new(ScriptedModel::new([reply])).redacting("pass\"word!");
    let options = options.with_argument_deltas(true);
    ask(&recorder, "Is tok-abcdef or sk-0123456789 mine?", &options).await.unwrap();

    let stored = recorder.to_json_lines();
    for piece in ["sk-01", "23456789", "tok-abcdef", "word!", "arguments_delta"] {
        assert!(!stored.contains(piece), "{piece} is in {stored}");
    }
    let replayer = Replayer::parse(&stored).unwrap();
    assert!(ask(&replayer, "Is this and that mine?", &options).await.is_err());
    assert_eq!(ask(&replayer, "Is this or that mine?", &options).await.unwrap().text(), "It is [REDACTED].");
}

#[test]
fn an_unusable_file_says_why() {
    let line = |version, kept| json!({"recording": version, "kept": kept, "messages": []}).to_string();
    let gap = art_core::journal::Record::new(1, Message::user("Hello").into()).to_json().unwrap();
    let cases = [
        (String::new(), "it holds no model call"),
        ("\nnot json".into(), "line 2: a journal record cannot be read"),
        (line(2, 0), "line 1: it has format 2, so upgrade ART"),
        (line(1, 3), "line 1: it continues a line that is missing"),
        (gap, "the thread is not whole"),
        (json!({"thread": "stray"}).to_string(), "thread stray: it is no child"),
    ];
    for (text, cause) in cases {
        let error = Replayer::parse(&text).unwrap_err();
        assert!(error.message().starts_with(cause), "{error}");
    }
    assert!(Replayer::load("absent.jsonl").unwrap_err().message().starts_with("absent.jsonl cannot be replayed"));
}

#[tokio::test]
async fn a_long_difference_is_cut_and_the_rest_is_counted() {
    let lines = |word: &str, count| (0..count).map(|number| format!("{word} {number}")).collect::<Vec<_>>().join("\n");
    for (count, end) in [(38, "\n+new 37"), (300, "\n(524 more lines)")] {
        let replayer = recorded(&*lines("old", count), &options()).await;
        let error = ask(&replayer, &*lines("new", count), &options()).await.unwrap_err();
        assert!(error.message().ends_with(end), "{error}");
    }
}

#[tokio::test]
async fn a_secret_of_under_eight_bytes_is_left_in() {
    let recorder = Recorder::new(ScriptedModel::new(["Fine."])).redacting("sevenby").redacting("eightbyt");
    ask(&recorder, "sevenby eightbyt", &options()).await.unwrap();
    assert!(recorder.to_json_lines().contains("sevenby [REDACTED]"));
}
