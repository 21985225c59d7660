//! What tools get from their run, and what a run keeps of them.

use std::time::Duration;

use art_agent::{Agent, Decision, Filter, RunEvent, RunStatus, StateSaving, Team, Threads};
use art_core::{CancelToken, Steps, ToolContext, ToolOutput, ToolSpec, Usage, journal::JournalExt};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::{Value, json};

use crate::support::*;

struct Database(&'static str);

fn only(tool: FnTool) -> ToolRegistry {
    ToolRegistry::new().with(tool).unwrap()
}

#[tokio::test]
async fn a_childs_tool_gets_the_dependencies_the_data_and_the_user_also_after_a_restart() {
    let model = ScriptedModel::new([delegate("billing"), call("who", ""), say("done"), say("done")]);
    let (journal, seen) = (Stored::default(), Effects::default());
    let lead = |database| {
        let seen = seen.clone();
        let who = FnTool::new_with_context("who", "", move |_: Note, context: ToolContext| {
            let database = context.dependency::<Database>().unwrap().0;
            seen.add(format!("{database} {} {:?}", context.run_context(), context.user()));
            async { "" }
        });
        let billing = builder(&model).name("billing").tools(only(who.with_spec(ToolSpec::needing_approval)));
        let billing =
            billing.system_prompt_from(async |context| Ok(format!("Serve {}.", context.run_context()["tenant"])));
        let lead =
            builder(&model).name("lead").delegate("billing").dependency(Database(database)).tool_context(suspending());
        Team::new([lead.journal(journal.clone()).build(), billing.build()]).unwrap().agent("lead").unwrap()
    };
    let run = lead("first").run("Go.").thread("t").context(json!({"tenant": 7})).tool_context(|it| it.with_user("u1"));
    let open = run.await.unwrap().suspension.unwrap();
    lead("second").resume("t").decision(open.id, Decision::approve()).await.unwrap();

    assert_eq!(seen.all(), [r#"second {"tenant":7} Some("u1")"#]);
    assert_eq!(model.prompts()[2][0].text(), "Serve 7.");
    assert!(ToolContext::new().dependency::<Database>().is_err_and(|error| error.message().contains("Database")));
}

#[tokio::test]
async fn tools_that_the_caller_runs_wait_together_and_their_results_keep_their_order() {
    let spec = ToolSpec::new("locate", "", json!({"type": "object", "required": ["text"]}));
    let calls = call("locate", "a").with_tool_call("locate", json!({"text": "b"})).with_tool_call("locate", json!({}));
    let agent = builder(&ScriptedModel::new([calls, say("done")])).build();
    let waiting = agent.run("Go.").thread("t").caller_tool(spec).await.unwrap();
    let [first, second] = &waiting.suspensions[..] else { panic!("{waiting:#?}") };

    agent.resume("t").decision(&second.id, Decision::approve()).await.unwrap_err();
    let half = agent.resume("t").decision(&second.id, Decision::answer(Value::Null)).await.unwrap();
    assert_eq!(half.suspensions, std::slice::from_ref(first));
    let result = agent.resume("t").decision(&first.id, Decision::answer("Oslo")).await.unwrap();

    assert_eq!(outputs(&result)[..2], ["Oslo", "null"]);
    assert!(outputs(&result)[2].contains("Wrong arguments"));
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn an_approval_whose_preview_is_no_longer_true_is_asked_for_again() {
    let file = Effects::default();
    let shown = file.clone();
    let write = FnTool::new("write", "", async |_: Note| "written").with_spec(ToolSpec::needing_approval);
    let write = write.with_preview(move |_: Note, _| std::future::ready(Some(format!("replaces {:?}", shown.all()))));
    let agent = builder(&ScriptedModel::new([call("write", ""), say("done")]))
        .tools(only(write))
        .tool_context(suspending())
        .build();
    let first = agent.run("Go.").thread("t").await.unwrap().suspension.unwrap();
    file.add("my own work");
    let second = agent.resume("t").decision(&first.id, Decision::approve()).await.unwrap().suspension.unwrap();
    assert_eq!(second.request.reason, first.request.reason + " What it would do has changed since it was approved.");
    assert!(second.id != first.id && second.request.preview.unwrap().contains("my own work"));
    assert_eq!(outputs(&agent.resume("t").decision(second.id, Decision::approve()).await.unwrap()), ["written"]);
}

#[tokio::test]
async fn a_tool_is_not_polled_once_the_run_is_cancelled() {
    let (effects, token) = (Effects::default(), CancelToken::new());
    let agent = builder(&ScriptedModel::new([call("send", "x")])).tools(tools(&effects)).build();
    let events =
        until(agent.run("Go.").cancel_token(token.clone()).events(), |it| matches!(it, RunEvent::ToolStarted(_))).await;
    token.cancel();
    let result = result_of(events).await;
    assert_eq!((result.status, effects.all().len()), (RunStatus::Cancelled, 0));
    assert!(outputs(&result)[0].contains("was not made"));
}

#[tokio::test]
async fn state_that_a_finished_tool_edited_survives_a_crash() {
    let edit = FnTool::new_with_context("edit", "", async |_: Note, context: ToolContext| {
        context.dependency::<Threads>()?.get("t").edit_state(|state| state.data = json!("edited")).await
    });
    let journal = Stored::default();
    let agent = builder(&ScriptedModel::new([call("edit", "")])).tools(only(edit)).journal(journal.clone());
    let agent = agent.state_saving(StateSaving::Implicit).build();
    let events = agent.run("Go.").thread("t").dependency(agent.threads().clone()).events();
    drop(until(events, |event| matches!(event, RunEvent::ToolFinished(_))).await);
    assert_eq!(Threads::new(journal).get("t").state().await.unwrap().data, "edited");
}

#[tokio::test]
async fn usage_that_a_tool_reported_before_it_asked_still_counts() {
    let ask = FnTool::new_with_context("ask", "", async |_: Note, context: ToolContext| {
        context.report_usage(&Usage::new(100, 10));
        ToolOutput::ask("Sure?")
    });
    let agent = builder(&ScriptedModel::new([call("ask", ""), say("done")])).tools(only(ask)).build();
    let waiting = agent.run("Go.").thread("t").await.unwrap();
    let done = agent.resume("t").decision(&waiting.suspensions[0].id, Decision::approve()).await.unwrap();
    assert_eq!([waiting.usage, done.usage], [Usage::new(100, 10), Usage::new(100, 10)]);
}

#[tokio::test]
async fn output_that_is_too_deep_for_a_record_is_stored_as_text() {
    let deep = || (0..200).fold(json!(1), |inner, _| json!([inner]));
    let tool =
        FnTool::new("deep", "", move |_: Note| async move { ToolOutput::json(deep()).with_metadata("more", deep()) });
    let agent = builder(&ScriptedModel::new([call("deep", ""), say("done")]))
        .tools(only(tool))
        .journal(Stored::default())
        .build();
    assert!(agent.run("Go.").await.unwrap().tool_calls_made[0].output.is_success());
    let flow = Agent::workflow("flow", move |(), cx: Steps| async move {
        cx.step("deep", || async { Ok::<_, String>(deep()) }).await
    });
    assert!(flow.journal(Stored::default()).build().run("").await.unwrap_err().to_string().contains("too deeply"));
}

#[tokio::test]
async fn an_idle_subscriber_keeps_only_the_last_passing_runs_and_is_told_of_the_gap() {
    let agent = builder(&ScriptedModel::from_fn(|_, _| say("hi"))).build();
    let mut messages = agent.threads().subscribe_messages(Filter::all());
    for run in 0..300 {
        agent.run(format!("{run}")).await.unwrap();
    }
    assert!(messages.next().await.unwrap().unwrap_err().message().contains("missed 44 runs"));
    assert_eq!(messages.next().await.unwrap().unwrap().text, "44");
}

#[tokio::test(start_paused = true)]
async fn a_suspensions_timer_ends_with_its_answer_wherever_that_is_given() {
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let journal = Stored::default();
    let model = ScriptedModel::from_fn(|prompt, _| if prompt.len() == 1 { call("send", "x") } else { say("done") });
    let agent = || {
        let agent = builder(&model).journal(journal.clone()).tool_context(suspending());
        agent.settings(|it| it.with_suspension_timeout(Duration::from_secs(86_400))).build()
    };
    let here = agent().run("Go.").thread("here").await.unwrap().suspension.unwrap();
    let elsewhere = agent().run("Go.").thread("elsewhere").await.unwrap().suspension.unwrap();
    assert_eq!(tasks(), 2);
    agent().resume("here").decision(here.id, Decision::approve()).await.unwrap();
    journal.resolve(&"elsewhere".into(), &elsewhere.id, Decision::approve()).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(tasks(), 1);
    tokio::time::sleep(Duration::from_secs(600)).await;
    assert_eq!(tasks(), 0);
}

#[tokio::test]
async fn detailed_events_give_positions_and_message_ids_that_outlast_a_crash() {
    let model = ScriptedModel::new([calculate("1"), ScriptedReply::text("Hal").then_stall(), say("Whole.")]);
    let agent = builder(&model).build();
    let (mut ids, mut position) = (Vec::new(), 0);
    for run in [agent.run("Go.").thread("t").trace_id("r"), agent.resume("t")] {
        let mut events = run.detailed_events();
        while let Some(event) = events.next().await {
            match event {
                RunEvent::MessageId(id) => ids.push(id),
                RunEvent::Position(next) => position = next,
                RunEvent::Text(text) if text == "Hal" => break,
                _ => {}
            }
        }
        assert_eq!(position, agent.threads().get("t").records().await.unwrap().len() as u64);
    }
    assert_eq!(ids, ["r-0", "r-1", "r-1"]);
}

#[tokio::test]
async fn a_thread_that_uses_nothing_new_stays_format_1() {
    let model = ScriptedModel::new([call("send", "x"), say(""), say("done")]);
    let agent = builder(&model).tool_context(suspending()).build();
    let open = agent.run("Go.").thread("t").await.unwrap().suspension.unwrap();
    agent.resume("t").decision(open.id, Decision::approve()).await.unwrap();
    assert!(agent.threads().get("t").export().await.unwrap().lines().all(|line| line.starts_with(r#"{"v":1,"#)));
}
