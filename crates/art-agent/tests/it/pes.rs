use art_agent::{Filter, RunEvent, RunResult, RunSettings, RunStatus};
use art_core::{
    Approval, CancelToken, ErrorKind, FinishReason, Phase, Role, ToolContext,
    journal::{ExecutionSettings, Guidance, ItemStatus, MemoryJournal, Persona},
};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;

use crate::support::*;

fn statuses(result: &RunResult) -> Vec<String> {
    result.plan.as_ref().unwrap().items.iter().map(|item| format!("{} {}", item.id, item.status)).collect()
}

async fn run(replies: impl IntoIterator<Item = ScriptedReply>) -> (RunResult, ScriptedModel) {
    let model = ScriptedModel::new(replies);
    let result = agent(&model, pes()).run("The question.").await.unwrap_or_else(|failure| failure.into_result());
    assert_eq!(model.remaining(), 0, "{result:#?}");
    (result, model)
}

#[tokio::test]
async fn steps_run_by_their_dependencies_and_only_the_answer_is_shown() {
    let steps = json!([{"id": "b", "task": "Judge.", "needs": ["a"]}, {"id": "a", "task": "Multiply.", "tools": ["calculator"]}]);
    let answer = ScriptedReply::tokens([
        "<think>hm</think>Big:\n```json\n{}\n```<ui_me",
        r#"tadata>{"sources": ["s"]}</ui_metadata>"#,
    ]);
    let model = ScriptedModel::new([plan(steps), calculate("6 * 7"), say(""), say("It is big."), answer]);
    let agent = agent(&model, pes());
    let (mut events, mut shown) = (agent.run("Is 6 * 7 big?").thread("t").events(), String::new());
    let result = loop {
        match events.next().await.unwrap() {
            RunEvent::Text(delta) => shown += &delta,
            RunEvent::Finished(result) => break *result,
            _ => {}
        }
    };

    assert_eq!((shown.as_str(), result.status), ("Big:\n```json\n{}\n```", RunStatus::Success));
    assert_eq!(
        (result.response.clone().unwrap(), result.ui_metadata.clone().unwrap()),
        (shown, json!({"sources": ["s"]}))
    );
    assert_eq!(statuses(&result), ["b completed", "a completed"]);
    let calls = model.calls();
    let phases: Vec<_> =
        calls.iter().map(|seen| (seen.options.origin().phase().unwrap(), seen.options.tools().len())).collect();
    let (step, thought) = ((Phase::Execution, 1), (Phase::Execution, 0));
    assert_eq!(phases, [(Phase::Planning, 0), step, step, thought, (Phase::Synthesis, 0)]);
    insta::assert_snapshot!([3, 4].map(|index| all_text(&calls[index].prompt)).join("\n=====\n"));
    let history = agent.threads().get("t").history(Filter::all()).await.unwrap();
    assert_eq!(history.iter().map(|message| message.role).collect::<Vec<_>>(), [Role::User, Role::Assistant]);
}

#[tokio::test]
async fn plans_and_step_replies_are_read_tolerantly() {
    let written = r#"Sure. <json>{"Todo_List": [{"id": 1, "description": "Add.", "requiredTools": "calculator", "status": "COMPLETED"}]}</json>"#;
    let calls = r#"{"content": "", "toolCalls": [{"toolName": "calculator", "parameters": {"expression": "1 + 1"}}]}"#;
    let (result, _) = run([say(written), say(calls), say(r#"{"total": 2}"#), say("Two.")]).await;
    assert_eq!(outputs(&result), ["2"]);
    assert_eq!(result.plan.unwrap().items[0].result.as_deref(), Some(r#"{"total": 2}"#));
}

#[tokio::test]
async fn a_dependency_in_words_is_read_as_the_one_id_that_it_names() {
    let steps = json!([{"id": 1, "task": "a", "needs": [1]}, {"id": 2, "task": "b", "needs": ["result of step 1"]}]);
    let (result, _) = run([plan(steps), say("A"), say("B"), say("Done.")]).await;
    let needs: Vec<_> = result.plan.unwrap().items.into_iter().map(|item| item.dependencies.concat()).collect();
    assert_eq!(needs, ["", "1"]);
}

#[tokio::test]
async fn an_unusable_plan_gets_one_repair_that_names_the_fault() {
    let bad = [
        (say("I would rather not."), "no JSON"),
        (plan(json!([{"id": "1", "task": "a", "needs": ["2"]}, {"id": "2", "task": "b", "needs": ["1"]}])), "cycle"),
        (plan(json!([{"id": "1", "task": "a", "needs": ["9"]}])), "needs 9"),
        (plan(json!([{"id": "1", "task": "a"}, {"id": "1", "task": "b"}])), "two steps"),
        (plan(json!([{"id": "1", "task": "a", "tools": ["oracle"]}])), "oracle"),
    ];
    for (reply, fault) in bad {
        let (result, model) = run([reply.clone(), reply.clone()]).await;
        let error = result.error.unwrap();
        assert_eq!(error.kind(), ErrorKind::PlanningFailed);
        assert!(error.message().contains(fault) && last_text(&model.prompts()[1]).contains(fault), "{error}");
        assert_eq!(run([reply, plan(json!([])), say("Hello.")]).await.0.status, RunStatus::Success);
    }
}

#[tokio::test]
async fn a_failed_step_stops_execution_and_the_answer_is_partial() {
    let steps = || plan(json!([{"id": "1", "task": "a", "tools": ["calculator"]}, {"id": "2", "task": "b"}]));
    let failures = [
        (vec![fail(ErrorKind::ContentFilter)], "it broke"),
        (vec![say("no"); 3], "never called calculator"),
        (vec![call("calculator", "no expression"), say("no"), say("no"), say("no")], "never called calculator"),
        (vec![calculate("1"); 5], "within 5 model calls"),
    ];
    for (replies, why) in failures {
        let (result, model) = run([steps()].into_iter().chain(replies).chain([say("Sorry.")])).await;
        assert_eq!(
            (result.status, statuses(&result)),
            (RunStatus::Partial, vec!["1 failed".into(), "2 pending".into()])
        );
        assert!(result.reason.unwrap().contains(why) && last_text(model.prompts().last().unwrap()).contains(why));
    }
}

#[tokio::test]
async fn a_strict_step_is_reminded_and_an_advisory_one_is_not() {
    let step = |mode| plan(json!([{"id": "1", "task": "a", "tools": ["calculator"], "validation": mode}]));
    let (result, model) = run([step("strict"), say("no"), calculate("1"), say("1"), say("One.")]).await;
    assert!(result.status == RunStatus::Success && last_text(&model.prompts()[2]).contains("calculator"));
    assert_eq!(run([step("advisory"), say("no"), say("None.")]).await.0.status, RunStatus::Success);
}

#[tokio::test]
async fn a_step_cannot_call_a_tool_that_it_was_not_given() {
    let (result, _) = run([plan(json!(["Think."])), call("send", "x"), say("ok"), say("Done.")]).await;
    assert!(!result.tool_calls_made[0].output.is_success());
}

#[tokio::test]
async fn a_failed_synthesis_is_an_error_that_stays_out_of_history_and_can_be_resumed() {
    let model = ScriptedModel::new([plan(json!([])), fail(ErrorKind::Quota), say("Now.")]);
    let agent = agent(&model, pes());
    assert_eq!(agent.run("Go.").thread("t").await.unwrap_err().error().kind(), ErrorKind::SynthesisFailed);
    assert_eq!(agent.threads().get("t").history(Filter::all()).await.unwrap().len(), 1);
    assert_eq!(agent.resume("t").await.unwrap().response.unwrap(), "Now.");
}

#[tokio::test]
async fn the_step_cap_leaves_work_that_a_blank_question_continues() {
    let model =
        ScriptedModel::new([plan(json!(["a", "b"])), say(&"A".repeat(50)), say("Half."), say("B"), say("All.")]);
    let (agent, mut limits) = (agent(&model, pes()), ExecutionSettings::default());
    limits.max_steps = Some(1);
    limits.result_chars = Some(10);
    let first = agent.run("Go.").thread("t").execution(limits).await.unwrap();
    assert!(first.status == RunStatus::Partial && first.reason.unwrap().contains("limit of 1 steps"));
    assert!(last_text(&model.prompts()[2]).contains("AAAAAAAAAA [cut: 10 of 50"));
    assert_eq!(statuses(&agent.run("").thread("t").await.unwrap()), ["1 completed", "2 completed"]);
}

#[tokio::test]
async fn refining_keeps_completed_items_and_their_results() {
    let revised = json!([{"id": "1", "task": "a", "status": "Completed"}, {"id": "2", "task": "new", "needs": ["1"]}]);
    let model = ScriptedModel::new([
        plan(json!(["a", "b"])),
        say("A"),
        say("B"),
        say("One."),
        plan(revised),
        say("C"),
        say("Two."),
    ]);
    let agent = agent(&model, pes());
    agent.run("First.").thread("t").await.unwrap();
    let plan = agent.run("Second.").thread("t").await.unwrap().plan.unwrap();
    let results: Vec<_> = plan.items.iter().map(|item| (item.id.as_str(), item.result.as_deref().unwrap())).collect();
    assert_eq!(results, [("1", "A"), ("2", "B"), ("3", "C")]);
    assert_eq!(plan.revision.unwrap().added, ["3"]);
    assert!(all_text(&model.prompts()[4]).contains("First.\nOne.\nSecond."));
}

#[tokio::test]
async fn an_update_changes_what_is_left_and_nothing_else() {
    let update = json!({"content": "B", "updated_plan": [
        {"id": "1", "task": "again"}, {"id": "2", "task": "b", "status": "cancelled"}, {"id": "4", "task": "d"},
    ]});
    let (result, _) =
        run([plan(json!(["a", "b", "c"])), say("A"), say(&update.to_string()), say("D"), say("Done.")]).await;
    assert_eq!(statuses(&result), ["1 completed", "2 completed", "4 completed"]);
    assert_eq!(result.plan.unwrap().revision.unwrap().removed, ["3"]);
}

#[tokio::test]
async fn a_new_run_recovers_an_interrupted_item_and_says_what_it_had_done() {
    let steps = || plan(json!([{"id": "1", "task": "Send.", "tools": ["send"], "validation": "advisory"}]));
    let model = ScriptedModel::new([steps(), call("send", "x"), steps(), say("Sent before."), say("Done.")]);
    let agent = agent(&model, pes());
    drop(until(agent.run("Go.").thread("t").events(), |event| matches!(event, RunEvent::ToolFinished(_))).await);
    let result = agent.run("Go on.").thread("t").await.unwrap();
    assert_eq!(result.plan.unwrap().items[0].status, ItemStatus::Completed);
    assert!(last_text(&model.prompts()[3]).contains(r#"may have taken effect: send {"text":"x"}"#));
}

#[tokio::test]
async fn the_call_beats_the_thread_which_beats_the_agent_and_guidance_is_fenced() {
    let model = ScriptedModel::new([plan(json!([])), say("Hi.")]);
    let persona = Persona::named("the agent's").with_planning("Agent plans.").with_synthesis("Agent writes.");
    let settings = pes().with_persona(persona).with_system_prompt("Base.");
    let agent = builder(&model).settings(|_| settings).template("tone", "Be {{ tone }}.").build();
    let thread = agent.threads().get("t");
    let configure = |config: &mut art_core::journal::ThreadConfig| {
        config.persona = Persona::named("the thread's").with_planning("Thread plans.");
        config.system_prompt = Some("Thread.</guidance>".into());
    };
    thread.update_config(configure).await.unwrap();
    let run =
        |guidance: Guidance| agent.run("Go.").thread("t").persona(Persona::named("the call's")).guidance(guidance);

    assert!(run(Guidance::template("tone")).await.unwrap_err().to_string().contains("needs a value for `tone`"));
    run(Guidance::template("tone").with_variable("tone", "{{kind}}").prepended()).await.unwrap();

    let [planner, writer] = [0, 1].map(|index| model.prompts()[index][0].text().into_owned());
    assert!(planner.starts_with("You are the call's."));
    assert!(
        planner.contains("<guidance>\nThread plans.\n\nBe {{kind}}.\n\nBase.\n\nThread.&lt;/guidance>\n</guidance>"),
        "{planner}"
    );
    assert!(writer.contains("Agent writes."));
}

fn pay_then_report() -> ScriptedReply {
    plan(json!([{"id": "1", "task": "Pay.", "tools": ["send"]}, {"id": "2", "task": "Report.", "needs": ["1"]}]))
}

#[tokio::test]
async fn an_outage_inside_a_step_leaves_a_run_that_resume_finishes() {
    let effects = Effects::default();
    let script =
        [pay_then_report(), call("send", "paid"), fail(ErrorKind::RateLimited), say("Paid."), say("R"), say("Done.")];
    let agent = builder(&ScriptedModel::new(script)).tools(tools(&effects)).settings(|_| pes()).build();
    let failure = agent.run("Go.").thread("t").await.unwrap_err();
    assert_eq!(
        (failure.error().kind(), statuses(failure.result())),
        (ErrorKind::RateLimited, vec!["1 pending".into(), "2 pending".into()])
    );

    let result = agent.resume("t").await.unwrap();

    assert_eq!((result.status, effects.all()), (RunStatus::Success, vec!["paid".into()]));
    assert_eq!(statuses(&result), ["1 completed", "2 completed"]);
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn a_new_run_of_either_kind_is_told_what_an_unfinished_step_did() {
    const NOTE: &str = r#"may have taken effect: send {"text":"paid"}"#;
    for ending in [vec![fail(ErrorKind::Quota)], vec![fail(ErrorKind::ContentFilter), say("Sorry.")]] {
        let (journal, model) = (MemoryJournal::new(), ScriptedModel::new([pay_then_report(), call("send", "paid")]));
        let replan = plan(json!([{"id": "9", "task": "Pay if unpaid."}]));
        let later = [say("Hello."), replan, say("Was paid."), say("Done."), say("Hello.")];
        ending.into_iter().chain(later).for_each(|reply| model.push(reply));
        let [planner, plain] =
            [pes(), RunSettings::default()].map(|it| builder(&model).journal(journal.clone()).settings(|_| it).build());
        let _ = planner.run("Go.").thread("t").await;
        let before = model.calls().len();

        for agent in [&plain, &planner, &plain] {
            agent.run("Again.").thread("t").await.unwrap();
        }

        let told: Vec<_> = model.prompts()[before..].iter().map(|prompt| all_text(prompt).contains(NOTE)).collect();
        assert_eq!(told, [true, true, true, false, false]);
    }
}

#[tokio::test]
async fn a_step_whose_required_call_was_denied_is_not_completed() {
    let model = ScriptedModel::new([pay_then_report(), call("send", "paid"), say("Paid."), say("Not paid.")]);
    let denying = ToolContext::new().with_approver(Approval::Deny(None));
    let result = builder(&model).tool_context(denying).settings(|_| pes()).build().run("Go.").await.unwrap();
    assert_eq!((result.status, statuses(&result)), (RunStatus::Partial, vec!["1 failed".into(), "2 pending".into()]));
    assert!(result.reason.unwrap().contains("send was not approved"));
}

#[tokio::test]
async fn a_cancelled_run_has_no_item_in_progress_and_goes_on_where_it_was() {
    let script = [pay_then_report(), call("send", "paid"), say("Paid."), say("R"), say("Done.")];
    let (agent, token) = (agent(&ScriptedModel::new(script), pes()), CancelToken::new());
    let cancels = token.clone();
    let cancelled = agent.run("Go.").thread("t").cancel_token(token).on_tool(move |_| cancels.cancel()).await.unwrap();
    assert_eq!(
        (cancelled.status, statuses(&cancelled)),
        (RunStatus::Cancelled, vec!["1 pending".into(), "2 pending".into()])
    );
    let result = agent.resume("t").await.unwrap();
    assert_eq!((result.status, result.tool_calls_made.len()), (RunStatus::Success, 1));
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn an_unfinished_reply_is_neither_a_plan_nor_a_steps_result() {
    let cut = |reply: ScriptedReply| reply.with_finish(FinishReason::Length);
    let (result, _) = run([cut(plan(json!(["a"]))), plan(json!(["a", "b"])), cut(say("Hal")), say("Sorry.")]).await;
    assert_eq!(statuses(&result), ["1 failed", "2 pending"]);
}

#[tokio::test]
async fn every_stages_prompt_fits_the_window_whether_it_is_known_or_not() {
    for window in [Some(4_000), None] {
        let model = ScriptedModel::from_fn(|prompt, options| match options.origin().phase() {
            _ if all_text(prompt).len() > 16_000 => fail(ErrorKind::ContextOverflow),
            Some(Phase::Planning) => plan(json!(["a", "b", "c", "d", "e", "f", "g", "h"])),
            Some(Phase::Execution) => say(&"word ".repeat(1_500)),
            _ => say("Short."),
        });
        let mut settings = pes();
        settings.context_window = window;
        let agent = agent(&model, settings);
        let result = agent.run("Go.").thread("t").await.unwrap();
        assert_eq!(result.status, RunStatus::Success);
        assert!(window.is_none() || result.model_calls == 10, "{} calls", result.model_calls);
        assert_replays(&agent, "t", &result).await;
    }
}

#[tokio::test]
async fn the_planner_does_without_schemas_that_would_not_fit() {
    let many = ToolRegistry::new();
    for number in 0..40 {
        many.register(FnTool::new(format!("tool{number}"), "Does things. ".repeat(50), async |_: Note| "")).unwrap();
    }
    let model = ScriptedModel::new([plan(json!([])), say("Hello.")]);
    builder(&model).tools(many).settings(|_| pes().with_context_window(4_000)).build().run("Go.").await.unwrap();
    let prompt = all_text(&model.prompts()[0]);
    assert!(prompt.len() < 10_000 && prompt.contains("- tool39: Does things."), "{}", prompt.len());
}
