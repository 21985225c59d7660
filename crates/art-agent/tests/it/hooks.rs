//! What a hook changes is in the journal.

use art_agent::{Agent, Filter, Hook, RunEvent, RunResult, RunSettings, Verdict};
use art_core::{
    ErrorKind, Message, Prompt, Result, ToolCall, ToolContext, ToolOutput, Usage, async_trait, journal::RunEnd,
};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::{Value, json};

use crate::support::*;

/// At one point of a run, blocks "bad" and changes "raw" to "cooked".
struct At(&'static str);

impl At {
    fn judge<T>(&self, point: &str, text: &str, change: impl FnOnce(String) -> T) -> Result<Verdict<T>> {
        Ok(match text {
            _ if !self.0.starts_with(point) => Verdict::Pass,
            _ if text.contains("bad") => Verdict::Block("No.".into()),
            _ if text.contains("raw") => Verdict::Change(change(text.replace("raw", "cooked"))),
            _ => Verdict::Pass,
        })
    }
}

#[async_trait]
impl Hook for At {
    async fn before_run(&self, question: &Message, _: &ToolContext) -> Result<Verdict<Message>> {
        self.judge("before_run", &question.text(), Message::user)
    }

    async fn after_run(&self, end: &RunEnd, _: &ToolContext) -> Result<Verdict<String>> {
        self.judge("after_run", end.response.as_deref().unwrap_or_default(), |text| text)
    }

    async fn before_model(&self, prompt: &Prompt, _: &ToolContext) -> Result<Verdict<Prompt>> {
        let cook = |it: &Message| if it.text() == "raw" { Message::user("cooked") } else { it.clone() };
        self.judge("before_model", &all_text(prompt), |_| {
            prompt.iter().map(cook).chain([Message::system("Also.")]).collect()
        })
    }

    async fn after_model(&self, reply: &Message, _: &ToolContext) -> Result<Verdict<Message>> {
        self.judge("after_model", &reply.text(), Message::assistant)
    }

    async fn before_tool(&self, call: &ToolCall, _: &ToolContext) -> Result<Verdict<Value>> {
        self.judge("before_tool", call.arguments(), |text| serde_json::from_str(&text).unwrap())
    }

    async fn after_tool(&self, _: &ToolCall, output: &ToolOutput, _: &ToolContext) -> Result<Verdict<ToolOutput>> {
        self.judge("after_tool", &output.render(), ToolOutput::text)
    }

    fn holds_text(&self) -> bool {
        self.0.ends_with("holding")
    }
}

/// The result, all the text that was ever shown, and what stays on the screen.
async fn watch(agent: &Agent, question: &str) -> (RunResult, String, String) {
    let (mut events, mut ever, mut screen) = (agent.run(question).thread("t").events(), String::new(), String::new());
    loop {
        match events.next().await.unwrap() {
            RunEvent::Text(delta) => {
                ever += &delta;
                screen += &delta;
            }
            RunEvent::TextReset => screen.clear(),
            RunEvent::Finished(result) => return (*result, ever, screen),
            _ => {}
        }
    }
}

async fn history(agent: &Agent) -> Vec<String> {
    agent.threads().get("t").history(Filter::all()).await.unwrap().into_iter().map(|message| message.text).collect()
}

#[tokio::test]
async fn a_blocked_input_never_enters_the_history() {
    let agent = builder(&ScriptedModel::new([say("ok")])).hook(At("before_run")).build();
    assert_eq!(agent.run("bad").thread("t").await.unwrap_err().error().kind(), ErrorKind::Blocked);
    agent.run("raw").thread("t").await.unwrap();
    assert_eq!(history(&agent).await, ["cooked", "ok"]);
}

#[tokio::test]
async fn the_stored_prompt_is_the_one_that_a_hook_made_and_each_change_is_stored_once() {
    let model = ScriptedModel::new([calculate("1"), calculate("2"), say("ok"), say("ok")]);
    let agent = builder(&model).settings(|it| it.with_system_prompt("Rules.")).hook(At("before_model")).build();
    agent.run("raw").thread("t").await.unwrap();
    assert_eq!(agent.run("bad").thread("t").await.unwrap_err().error().kind(), ErrorKind::Blocked);
    let result = agent.run("Hello.").thread("t").await.unwrap();

    assert!(model.prompts().iter().all(|prompt| all_text(prompt).starts_with("Rules.\n\nAlso.\ncooked")));
    assert_eq!(agent.threads().get("t").export().await.unwrap().matches("cooked").count(), 1);
    assert_stores_its_prompts(&agent, "t", &model).await;
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn a_changed_or_blocked_answer_is_so_on_the_screen_and_in_the_history_and_its_usage_counts() {
    for point in ["after_model", "after_model holding", "after_run", "after_run holding"] {
        for (settings, plans) in [(RunSettings::default(), 0), (pes(), 1)] {
            let turn =
                |answer| vec![plan(json!([])); plans].into_iter().chain([say(answer).with_usage(Usage::new(10, 1))]);
            let model = ScriptedModel::new(["raw", "bad", "ok"].into_iter().flat_map(turn));
            let agent = builder(&model).settings(|_| settings).hook(At(point)).build();
            let is_held = point.ends_with("holding");

            let (changed, ever, screen) = watch(&agent, "One.").await;
            assert_eq!(
                (changed.answer(), screen.as_str(), ever.contains("raw")),
                (Some("cooked"), "cooked", !is_held),
                "{point}"
            );
            let (blocked, ever, screen) = watch(&agent, "Two.").await;
            assert_eq!((&blocked.response, &blocked.usage), (&None, &Usage::new(10, 1)), "{point}");
            assert_eq!(blocked.error.unwrap().kind(), ErrorKind::Blocked, "{point}");
            assert_eq!((screen.as_str(), ever.is_empty()), ("", is_held), "{point}");
            let (last, ever, _) = watch(&agent, "Three.").await;

            let seen = all_text(&model.prompts().pop().unwrap()) + &history(&agent).await.concat();
            assert!(
                ever == "ok" && seen.contains("cooked") && !seen.contains("raw") && !seen.contains("bad"),
                "{point}: {seen}"
            );
            assert_replays(&agent, "t", &last).await;
        }
    }
}

#[tokio::test]
async fn a_hook_changes_or_blocks_a_call_and_its_output() {
    let cases = [
        ("before_tool", vec!["cooked"], ["sent cooked", "[REJECTED] No. Do not try this call again."]),
        (
            "after_tool",
            vec!["raw", "bad"],
            ["sent cooked", "[ERROR] The call was made, but its output is withheld: No."],
        ),
    ];
    for (point, sent, shown) in cases {
        let (effects, model) =
            (Effects::default(), ScriptedModel::new([call("send", "raw"), call("send", "bad"), say("ok")]));
        let agent = builder(&model).tools(tools(&effects)).hook(At(point)).build();
        let result = agent.run("Go.").thread("t").await.unwrap();
        assert_eq!(effects.all(), sent);
        assert_eq!(outputs(&result), shown);
        assert_replays(&agent, "t", &result).await;
    }
}

#[tokio::test]
async fn what_is_approved_is_what_the_hook_made() {
    let model = ScriptedModel::new([call("send", "raw"), ScriptedReply::text("ok")]);
    let agent = builder(&model).tool_context(suspending()).hook(At("before_tool")).build();
    let open = agent.run("Go.").thread("t").await.unwrap().suspension.unwrap();
    assert!(open.request.call.arguments().contains("cooked"));
    let result = agent.resume("t").decision(open.id, art_agent::Decision::approve()).await.unwrap();
    assert_eq!(result.tool_calls_made[0].arguments, json!({"text": "cooked"}));
}

#[tokio::test]
async fn the_hooks_of_every_agent_that_a_run_has_passed_still_hold() {
    let model = ScriptedModel::new([transfer("middle"), transfer("last"), say("raw")]);
    let team = art_agent::Team::new([
        builder(&model).name("first").handoff("middle").build(),
        builder(&model).name("middle").handoff("last").hook(At("after_run")).build(),
        builder(&model).name("last").build(),
    ]);
    assert_eq!(team.unwrap().agent("first").unwrap().run("Go.").await.unwrap().answer(), Some("cooked"));
}
