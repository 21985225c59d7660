//! Stops a tree of runs before and after every append in turn, and resumes it.

use std::{convert::Infallible, time::Duration};

use art_agent::{Agent, Decision, RunSettings, RunStatus, Team};
use art_core::{
    Message, Prompt, ProviderConfig, Role, Steps,
    journal::{Entry, Journal, JournalExt, SuspensionKind, ThreadQuery},
};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::support::*;

struct Scene {
    journal: Stored,
    model: ScriptedModel,
    effects: Effects,
}

impl Scene {
    fn member(&self, name: &str) -> art_agent::AgentBuilder {
        let builder = Agent::builder(self.model.clone(), ProviderConfig::new("test", name)).name(name);
        builder.tools(tools(&self.effects)).tool_context(suspending()).journal(self.journal.clone())
    }
}

fn results(prompt: &Prompt) -> usize {
    prompt.iter().filter(|message| message.role() == Role::Tool).count()
}

/// Answers by the model's name and its prompt alone.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|prompt, options| match (options.provider().model_id(), results(prompt)) {
        _ if prompt[0].text().contains("summary") => say("Much was said."),
        ("lead", 0) => delegate("office").with_tool_call("shipping", json!({"task": "Ship."})),
        ("office", 0) => delegate("billing"),
        ("front", _) => transfer("desk"),
        (name @ ("billing" | "shipping" | "talker"), 0) | (name @ "desk", 1) => call("send", name),
        ("reader", _) => say("7"),
        _ => say("done"),
    })
}

/// Runs to the end, each time with new agents, answering one wait at a time. Gives the most that were open at once.
async fn complete(scene: &Scene, build: fn(&Scene) -> Agent, history: &[Message]) -> usize {
    let mut most_open = 0;
    for _ in 0..30 {
        scene.journal.restart();
        let agent = build(scene);
        let thread = agent.threads().get("t");
        let run = match thread.suspensions().await {
            Err(_) => agent.run("Go.").thread("t").history(history.to_vec()),
            Ok(open) => match open.last() {
                Some(wait) if wait.kind == SuspensionKind::Signal && thread.signal("paid", json!(1)).await.is_err() => {
                    continue;
                }
                Some(wait) if wait.kind == SuspensionKind::Approval => {
                    agent.resume("t").decision(&wait.id, Decision::approve())
                }
                _ => agent.resume("t"),
            },
        };
        match run.await {
            Ok(result) if result.status == RunStatus::Suspended => {
                most_open = most_open.max(result.suspensions.len());
                tokio::time::sleep(Duration::from_secs(61)).await;
            }
            Ok(result) => {
                assert_eq!((result.status, result.answer()), (RunStatus::Success, Some("done")));
                return most_open;
            }
            Err(failure) => assert!(failure.to_string().ends_with("crash"), "{failure}"),
        }
    }
    panic!("the run does not finish");
}

struct Expected {
    effects: &'static [&'static str],
    threads: usize,
    replies: usize,
    /// The model calls that can be in flight together, and the waits that are open together.
    at_once: usize,
}

async fn crash_everywhere(build: fn(&Scene) -> Agent, history: &[Message], expected: Expected) {
    for (fatal, stores_first) in (0..).flat_map(|append| [(append, false), (append, true)]) {
        let scene =
            Scene { journal: Stored::crashing(fatal, stores_first), model: model(), effects: Effects::default() };
        let most_open = complete(&scene, build, history).await;
        let at = format!("append {fatal}, stored: {stores_first}");

        let threads = scene.journal.list(&ThreadQuery::page(0, 100)).await.unwrap();
        let (mut replies, mut unknown) = (0, 0);
        for thread in &threads {
            let records = scene.journal.read_all(&thread.id).await.unwrap();
            assert_eq!(art_agent::replay(&thread.id, &records).expect(&at).status, RunStatus::Success, "{at}");
            replies += records.iter().filter(|record| matches!(record.entry(), Entry::ModelReplied(_))).count();
            unknown += records.iter().filter(|record| record.to_json().unwrap().contains("outcome is unknown")).count();
        }
        assert_eq!((threads.len(), replies), (expected.threads, expected.replies), "{at}");
        assert!(scene.model.calls().len() <= expected.replies + expected.at_once, "{at}");
        // None went twice, and one is missing only where the run was told that its outcome is unknown.
        let effects = scene.effects.all();
        let made = expected.effects.iter().filter(|effect| effects.iter().any(|made| made == *effect)).count();
        assert!(made == effects.len() && made + unknown >= expected.effects.len(), "{at}: {effects:?}");
        if !scene.journal.has_crashed() {
            assert_eq!((made, most_open), (expected.effects.len(), expected.at_once), "{at}");
            assert!(fatal > 2 * expected.replies, "only {fatal} appends were tried");
            return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_team_of_three_levels_with_two_open_approvals() {
    let build = |scene: &Scene| {
        let lead = scene.member("lead").delegate("office").delegate("shipping");
        let others = [scene.member("office").delegate("billing"), scene.member("billing"), scene.member("shipping")];
        Team::new([lead].into_iter().chain(others).map(|it| it.build())).unwrap().agent("lead").unwrap()
    };
    crash_everywhere(build, &[], Expected { effects: &["billing", "shipping"], threads: 4, replies: 8, at_once: 2 })
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_handoff() {
    let build = |scene: &Scene| {
        Team::new([scene.member("front").handoff("desk").build(), scene.member("desk").build()])
            .unwrap()
            .agent("front")
            .unwrap()
    };
    crash_everywhere(build, &[], Expected { effects: &["desk"], threads: 1, replies: 3, at_once: 1 }).await;
}

#[tokio::test(start_paused = true)]
async fn a_compaction_in_pieces() {
    let build =
        |scene: &Scene| scene.member("talker").settings(|_| RunSettings::default().with_context_window(1_000)).build();
    let history = [Message::user("word ".repeat(1_500)), Message::assistant("Noted.")];
    crash_everywhere(build, &history, Expected { effects: &["talker"], threads: 1, replies: 5, at_once: 1 }).await;
}

#[tokio::test(start_paused = true)]
async fn a_workflow_with_fan_out_a_sleep_and_a_signal() {
    async fn batch(cx: Steps, reader: Agent, effects: Effects) -> art_core::Result<&'static str> {
        let read = cx.each(2, ["a", "b", "c"], |name, cx| {
            let (reader, effects) = (&reader, &effects);
            async move {
                let count: u32 = cx.run(format!("read {name}"), reader, name).typed().await?;
                let file = || async move {
                    effects.add(name);
                    Ok::<_, Infallible>(())
                };
                if let Err(unknown) = cx.step(format!("file {name}"), file).await {
                    cx.step(format!("note {name}"), || async { Ok::<_, Infallible>(unknown.to_string()) }).await?;
                }
                Ok(count)
            }
        });
        let total: u32 = read.await?.iter().sum();
        let (slept, paid) = tokio::join!(cx.sleep("cooling off", Duration::from_secs(60)), cx.signal("paid", None));
        slept?;
        Ok(if (total, paid?) == (21, Some(json!(1))) { "done" } else { "wrong" })
    }
    let build = |scene: &Scene| {
        let (reader, effects) = (scene.member("reader").build(), scene.effects.clone());
        let flow = Agent::workflow("batch", move |_: String, cx| batch(cx, reader.clone(), effects.clone()));
        flow.journal(scene.journal.clone()).build()
    };
    crash_everywhere(build, &[], Expected { effects: &["a", "b", "c"], threads: 4, replies: 3, at_once: 2 }).await;
}

#[tokio::test(start_paused = true)]
async fn a_child_whose_own_child_waits_while_another_works() {
    let build = |scene: &Scene| {
        let agents = ["billing", "reader", "shipping"].map(|name| scene.member(name).build());
        let middle = Agent::workflow("middle", move |_: String, cx: Steps| {
            let [billing, reader, shipping] = agents.clone();
            async move {
                let ship = async {
                    cx.run("read", &reader, "Read.").await?;
                    cx.run("ship", &shipping, "Go.").await
                };
                tokio::try_join!(cx.run("bill", &billing, "Go.").into_future(), ship)?;
                Ok(())
            }
        });
        let top = Agent::workflow("top", |_: String, cx: Steps| async move {
            cx.run("middle", cx.context().dependency::<Agent>()?, "").await?;
            Ok("done")
        });
        top.dependency(middle.build()).journal(scene.journal.clone()).build()
    };
    crash_everywhere(build, &[], Expected { effects: &["billing", "shipping"], threads: 5, replies: 5, at_once: 2 })
        .await;
}
