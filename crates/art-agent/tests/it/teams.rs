//! Delegates and handoffs.

use std::time::Duration;

use art_agent::{Agent, AgentBuilder, Budget, Decision, RunEvent, RunStatus, Team};
use art_core::{CancelToken, ErrorKind, Role, Steps, ToolContext, Usage, journal::JournalExt};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::support::*;

fn member(name: &str, script: impl IntoIterator<Item = ScriptedReply>) -> AgentBuilder {
    builder(&ScriptedModel::new(script)).name(name)
}

/// The first of them.
fn team(members: impl IntoIterator<Item = AgentBuilder>) -> Agent {
    let agents: Vec<_> = members.into_iter().map(AgentBuilder::build).collect();
    Team::new(agents.clone()).unwrap().agent(agents[0].name().unwrap()).unwrap()
}

fn both() -> ScriptedReply {
    delegate("billing").with_tool_call("shipping", json!({"task": "Do it."}))
}

fn lead_of_two(effects: &Effects) -> Agent {
    let specialist = |name| {
        member(name, [call("send", name).with_usage(Usage::new(10, 1)), say(name).with_usage(Usage::new(20, 2))])
    };
    let lead =
        member("lead", [both(), say("done")]).delegate("billing").delegate("shipping").tool_context(suspending());
    team([lead, specialist("billing").tools(tools(effects)), specialist("shipping").tools(tools(effects))])
}

#[tokio::test]
async fn two_delegates_wait_at_once_and_are_answered_one_by_one_through_the_top() {
    let effects = Effects::default();
    let lead = lead_of_two(&effects);
    // No thread and no journal: the whole tree is kept because it is suspended.
    let waiting = lead.run("Go.").await.unwrap();
    let [billing, shipping] = &waiting.suspensions[..] else { panic!("{waiting:#?}") };
    assert_eq!(
        (billing.agent.as_deref(), billing.request.call.name(), &waiting.usage),
        (Some("billing"), "send", &Usage::new(20, 2))
    );

    let (journal, child) = (lead.threads().journal(), billing.child.as_ref().unwrap());
    assert!(journal.resolve(child, &billing.id, Decision::approve()).await.unwrap_err().message().contains("parent"));
    assert!(lead.resume(child).await.unwrap_err().to_string().contains("parent"));
    let half = lead.resume(&waiting.thread_id).decision(&shipping.id, Decision::approve()).await.unwrap();
    assert_eq!((half.suspensions, effects.all()), (vec![billing.clone()], vec!["shipping".into()]));
    journal.resolve(&waiting.thread_id, &billing.id, Decision::deny()).await.unwrap();
    let done = lead.resume(&waiting.thread_id).await.unwrap();

    assert_eq!((outputs(&done), &done.usage), (vec!["billing".into(), "shipping".into()], &Usage::new(60, 6)));
    assert_eq!((effects.all().len(), statuses_of_threads(&lead).await), (1, vec!["success".to_owned(); 3]));
    assert_replays(&lead, waiting.thread_id.as_str(), &done).await;
}

#[tokio::test(start_paused = true)]
async fn delegates_run_side_by_side_and_their_events_are_marked() {
    let slow = |name| member(name, [ScriptedReply::new().with_wait(Duration::from_secs(5)).with_text(name)]);
    let lead = team([
        member("lead", [both(), say("done")]).delegate("billing").delegate("shipping"),
        slow("billing"),
        slow("shipping"),
    ]);
    let (began, mut events, mut texts) = (tokio::time::Instant::now(), lead.run("Go.").events(), Vec::new());
    while let Some(event) = events.next().await {
        match event {
            RunEvent::Text(text) => texts.push((None, text)),
            RunEvent::Child(child) => {
                texts.extend(if let RunEvent::Text(text) = child.event { Some((child.agent, text)) } else { None })
            }
            _ => {}
        }
    }
    let own = |name: &str| (Some(name.to_owned()), name.to_owned());
    assert_eq!((texts, began.elapsed().as_secs()), (vec![own("billing"), own("shipping"), (None, "done".into())], 5));
}

#[tokio::test]
async fn an_outage_in_a_child_stops_the_tree_and_another_failure_is_its_result() {
    let effects = Effects::default();
    let billing =
        member("billing", [call("send", "paid"), fail(ErrorKind::RateLimited), say("Paid.")]).tools(tools(&effects));
    let shipping = member("shipping", [fail(ErrorKind::ContentFilter)]);
    let lead =
        team([member("lead", [both(), say("done")]).delegate("billing").delegate("shipping"), billing, shipping]);
    let failure = lead.run("Go.").thread("t").await.unwrap_err();
    assert_eq!(
        (failure.error().kind(), failure.error().message()),
        (ErrorKind::RateLimited, "`billing` stopped: it broke")
    );
    let result = lead.resume("t").await.unwrap();
    assert_eq!(
        (outputs(&result), effects.all().len()),
        (vec!["Paid.".into(), "[ERROR] the agent failed: it broke".into()], 1)
    );
    assert_replays(&lead, "t", &result).await;
}

#[tokio::test]
async fn a_budget_covers_the_tree() {
    for (budget, most_calls) in [(Budget::new().with_tokens(1_000), 11), (Budget::new().with_tool_calls(6), 9)] {
        let endless = ScriptedModel::from_fn(|_, _| calculate("1").with_usage(Usage::new(90, 10)));
        let worker = |name| builder(&endless).name(name).settings(|it| it.with_max_iterations(None));
        let lead =
            member("lead", [both()]).delegate("billing").delegate("shipping").settings(|it| it.with_budget(budget));
        let lead = team([lead, worker("billing"), worker("shipping")]);
        let result = lead.run("Go.").thread("t").await.unwrap();
        assert!(
            result.status == RunStatus::BudgetExceeded && endless.calls().len() <= most_calls,
            "{}",
            endless.calls().len()
        );
        assert_eq!(result.usage.input_tokens, Some(90 * endless.calls().len() as u64));
        assert_eq!(statuses_of_threads(&lead).await, ["budget_exceeded"; 3]);
        assert_replays(&lead, "t", &result).await;
    }
}

#[tokio::test(start_paused = true)]
async fn cancellation_reaches_working_and_waiting_children_and_the_tree_can_go_on() {
    let billing = member("billing", [ScriptedReply::stall(), say("billing")]);
    let shipping = member("shipping", [call("send", "x"), say("shipping")]);
    let lead =
        member("lead", [both(), say("done")]).delegate("billing").delegate("shipping").tool_context(suspending());
    let (lead, token) = (team([lead, billing, shipping]), CancelToken::new());
    let run = tokio::spawn(lead.run("Go.").thread("t").cancel_token(token.clone()).into_future());
    tokio::time::sleep(Duration::from_secs(1)).await;
    token.cancel();
    run.await.unwrap().unwrap();
    assert_eq!(statuses_of_threads(&lead).await, ["cancelled"; 3]);

    let open = lead.resume("t").await.unwrap().suspension.unwrap();
    assert_eq!(
        outputs(&lead.resume("t").decision(open.id, Decision::approve()).await.unwrap()),
        ["billing", "shipping"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_run_leaves_no_child_of_the_interrupted_one_open() {
    let billing = member("billing", [delegate("bank")]).delegate("bank");
    let lead = team([
        member("lead", [delegate("billing"), say("done")]).delegate("billing"),
        billing,
        member("bank", [ScriptedReply::stall()]),
    ]);
    tokio::time::timeout(Duration::from_secs(1), lead.run("Go.").thread("t")).await.unwrap_err();
    lead.run("Never mind.").thread("t").await.unwrap();
    assert_eq!(statuses_of_threads(&lead).await, ["success", "cancelled", "cancelled"]);
}

#[tokio::test]
async fn the_callers_policy_binds_a_delegate_and_its_own_approver_serves_where_there_is_none() {
    let run = async |lead: ToolContext, own: ToolContext| {
        let billing = member("billing", [call("send", "x"), say("no")]).tool_context(own);
        let lead =
            team([member("lead", [delegate("billing"), say("done")]).delegate("billing").tool_context(lead), billing]);
        lead.run("Go.").await.unwrap().status
    };
    assert_eq!(run(suspending(), ToolContext::new().with_autonomous(false)).await, RunStatus::Suspended);
    assert_eq!(run(ToolContext::new(), suspending()).await, RunStatus::Suspended);
    assert_eq!(run(suspending().with_denied(["send"]), suspending()).await, RunStatus::Success);
}

#[tokio::test]
async fn an_agent_that_delegates_to_itself_stops_at_the_eighth_level() {
    let model = ScriptedModel::from_fn(|prompt, _| if prompt.len() == 1 { delegate("again") } else { say("done") });
    team([builder(&model).name("again").delegate("again")]).run("Go.").await.unwrap();
    assert_eq!(model.calls().len(), 18);
}

#[tokio::test]
async fn a_workflow_runs_a_typed_child_and_a_signal_reaches_a_nested_one() {
    let counter = member("counter", [say("21")]).build();
    let inner = Agent::workflow("inner", |(), cx: Steps| async move { cx.signal("go", None).await }).build();
    let outer = Agent::workflow("outer", move |(), cx: Steps| {
        let (counter, inner) = (counter.clone(), inner.clone());
        async move {
            Ok(cx.run("count", &counter, "Count.").typed::<u8>().await?
                * cx.run("wait", &inner, "").typed::<u8>().await?)
        }
    });
    let outer = outer.build();
    outer.run("").thread("t").await.unwrap();
    outer.threads().get("t").signal("go", json!(2)).await.unwrap();
    assert_eq!(outer.resume("t").await.unwrap().answer(), Some("42"));
}

#[tokio::test]
async fn after_a_handoff_the_other_agent_has_the_thread_and_its_later_messages() {
    let model = ScriptedModel::new([call("send", "x"), say("Refunded."), say("Welcome.")]);
    let billing = builder(&model).name("billing").settings(|it| it.with_system_prompt("You bill."));
    let front = member("front", [transfer("billing").with_tool_call("calculator", json!({"expression": "1"}))]);
    let front = front
        .handoff("billing")
        .tool_context(suspending())
        .settings(|it| it.with_system_prompt("You route.").with_max_iterations(1));
    let front = team([front, billing]);
    let open = front.run("Refund order 7.").thread("t").guidance("Be kind.").await.unwrap().suspension.unwrap();

    let result = front.resume("t").decision(open.id, Decision::approve()).await.unwrap();
    assert_eq!((result.answer(), result.agent.as_deref()), (Some("Refunded."), Some("billing")));
    assert!(outputs(&result)[1].contains("was not made"));
    assert_eq!(model.prompts()[0][0].text(), "You bill.\n\nBe kind.");
    let later = front.run("Thanks.").thread("t").await.unwrap();
    assert!(later.answer() == Some("Welcome.") && all_text(&model.prompts()[2]).contains("order 7"));
    assert!(model.calls().iter().all(|seen| seen.options.tools().find("transfer_to_billing").is_none()));
    assert_replays(&front, "t", &later).await;
}

#[tokio::test]
async fn a_planning_agent_can_be_handed_a_run_and_can_delegate() {
    let steps = plan(json!([{"id": "1", "task": "Ask.", "tools": ["billing"]}]));
    let planner = member("planner", [steps, delegate("billing"), say("Asked."), say("Done.")])
        .delegate("billing")
        .settings(|_| pes());
    let front = member("front", [transfer("planner")]).handoff("planner").tool_context(suspending());
    let front = team([front, planner, member("billing", [call("send", "x"), say("Sent.")])]);
    let waiting = front.run("Go.").thread("t").await.unwrap();
    assert_eq!(waiting.plan.unwrap().items[0].status.to_string(), "waiting");
    let result = front.resume("t").decision(&waiting.suspensions[0].id, Decision::approve()).await.unwrap();
    assert_eq!((result.status, result.answer()), (RunStatus::Success, Some("Done.")));
    assert_replays(&front, "t", &result).await;
}

#[tokio::test]
async fn agents_that_keep_handing_a_run_back_come_to_an_end() {
    let passing = |name, other: &'static str| {
        builder(&ScriptedModel::from_fn(move |_, _| transfer(other))).name(name).handoff(other)
    };
    let result = team([passing("a", "b"), passing("b", "a")]).run("Go.").await.unwrap();
    assert_eq!((result.status, result.iterations), (RunStatus::IterationLimit, 20));
}

#[tokio::test]
async fn another_agent_cannot_continue_a_run_and_uses_up_no_decision() {
    let (journal, model) = (Stored::default(), ScriptedModel::new([call("send", "x"), say("done")]));
    let agent = || builder(&model).journal(journal.clone()).tool_context(suspending());
    let id = agent().name("billing").build().run("Go.").thread("t").await.unwrap().suspension.unwrap().id;
    for other in
        [agent().name("shipping"), agent(), Agent::workflow("billing", async |(), _| Ok(())).journal(journal.clone())]
    {
        let failure = other.build().resume("t").decision(&id, Decision::approve()).await.unwrap_err();
        assert!(failure.to_string().contains("is that of agent `billing`"), "{failure}");
    }
    agent().name("billing").build().resume("t").decision(&id, Decision::approve()).await.unwrap();
    assert_eq!(roles(&model.prompts()[1]).last(), Some(&Role::Tool));
}

#[tokio::test]
async fn a_team_that_cannot_work_says_why() {
    let plain = |name| member(name, []);
    let cases = [
        (vec![plain("a").delegate("c"), plain("b")], "no agent named `c`, only a, b"),
        (vec![plain("a"), plain("a")], "two agents"),
        (vec![builder(&ScriptedModel::default())], "needs a name"),
        (vec![plain("a").settings(|_| pes()).handoff("b"), plain("b")], "only a loop agent"),
    ];
    for (members, why) in cases {
        let error = Team::new(members.into_iter().map(AgentBuilder::build)).unwrap_err();
        assert!(error.message().contains(why), "{error}");
    }
    assert!(plain("a").delegate("b").build().run("Go.").await.unwrap_err().to_string().contains("in a `Team`"));
    assert!(
        team([plain("a").delegate("send"), plain("send")])
            .run("Go.")
            .await
            .unwrap_err()
            .to_string()
            .contains("two tools")
    );
}
