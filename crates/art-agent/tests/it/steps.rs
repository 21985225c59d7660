//! Durable functions, as tools and as whole runs.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use art_agent::{Agent, Decision, RunEvent, RunStatus};
use art_core::{
    CancelToken, Error, ErrorKind, Question, Result, Steps, ToolSpec,
    journal::{JournalExt, SuspensionKind},
};
use art_testkit::ScriptedModel;
use art_tools::{FnTool, ToolRegistry};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);

fn workflow<F>(journal: &Stored, function: impl Fn(Steps) -> F + Send + Sync + 'static) -> Agent
where
    F: Future<Output = Result<Value>> + Send + 'static,
{
    Agent::workflow("flow", move |(), cx| function(cx)).journal(journal.clone()).build()
}

async fn effect(cx: &Steps, effects: &Effects, name: &str) -> Result<usize> {
    cx.step(name, || async {
        effects.add(name);
        Ok::<_, Infallible>(name.len())
    })
    .await
}

/// Takes the steps `names`, and then asks.
fn steps_then_question(journal: &Stored, effects: &Effects, names: &'static [&'static str]) -> Agent {
    let effects = effects.clone();
    workflow(journal, move |cx| {
        let effects = effects.clone();
        async move {
            for name in names {
                match name.split_once(' ') {
                    Some(("retire", name)) => cx.retire(name),
                    Some(("ask", name)) => drop(cx.ask(name, "?").await?),
                    Some(("text", name)) => drop(cx.step(name, || async { Ok::<_, Infallible>(String::new()) }).await?),
                    _ => drop(effect(&cx, &effects, name).await?),
                }
            }
            Ok(json!("done"))
        }
    })
}

#[tokio::test(start_paused = true)]
async fn code_that_no_longer_fits_its_stored_steps_stops_the_run_and_names_the_step() {
    let changes: [&[&str]; 4] =
        [&["charge_card", "ask go"], &["ask go"], &["ask charge", "ask go"], &["text charge", "ask go"]];
    for changed in changes {
        let (journal, effects) = (Stored::default(), Effects::default());
        let original = steps_then_question(&journal, &effects, &["charge", "ask go"]);
        let open = original.run("").thread("t").await.unwrap().suspension.unwrap();

        let resumed =
            steps_then_question(&journal, &effects, changed).resume("t").decision(open.id, Decision::approve());
        let failure = resumed.await.unwrap_err();

        assert!(failure.error().kind() == ErrorKind::Diverged && failure.to_string().contains("`charge`"), "{failure}");
        assert_eq!(original.resume("t").await.unwrap().answer(), Some("done"));
        assert_eq!(effects.all(), ["charge"]);
    }
}

#[tokio::test]
async fn steps_can_be_reordered_retired_and_added() {
    let (journal, effects) = (Stored::default(), Effects::default());
    let open = steps_then_question(&journal, &effects, &["a", "b", "c", "ask go"]).run("").thread("t").await.unwrap();
    let changed = steps_then_question(&journal, &effects, &["c", "a", "retire b", "ask go", "d"]);
    changed.resume("t").decision(&open.suspensions[0].id, Decision::approve()).await.unwrap();
    assert_eq!(effects.all(), ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_name_used_twice_and_a_step_inside_a_step_are_errors() {
    let twice = steps_then_question(&Stored::default(), &Effects::default(), &["a", "a"]);
    assert!(twice.run("").await.unwrap_err().to_string().contains("two steps named `a`"));
    let nested = workflow(&Stored::default(), |cx| async move {
        cx.step("outer", || cx.ask("inner", "?")).await.map(|it| json!(it))
    });
    assert!(nested.run("").await.unwrap_err().to_string().contains("`inner` cannot be inside another step"));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_was_cut_off_runs_again_only_if_it_is_idempotent() {
    for is_idempotent in [false, true] {
        let effects = Effects::default();
        let seen = effects.clone();
        let agent = workflow(&Stored::default(), move |cx| {
            let effects = seen.clone();
            let work = move || async move {
                effects.add("began");
                sleep(DAY).await;
                Ok::<_, Infallible>(json!(1))
            };
            async move { if is_idempotent { cx.idempotent_step("pay", work).await } else { cx.step("pay", work).await } }
        });
        tokio::time::timeout(DAY / 2, agent.run("").thread("t")).await.unwrap_err();
        let outcome = agent.resume("t").await.map(drop).map_err(|failure| failure.error().kind());
        let expected = if is_idempotent { (Ok(()), 2) } else { (Err(ErrorKind::OutcomeUnknown), 1) };
        assert_eq!((outcome, effects.all().len()), expected);
    }
}

#[tokio::test]
async fn resuming_tries_again_only_the_idempotent_step_that_ended_the_run() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let agent = workflow(&Stored::default(), move |cx| {
        let is_down = down.load(Ordering::SeqCst);
        let fetch = move || async move { if is_down { Err("the service is down") } else { Ok(7) } };
        async move {
            let handled = cx.idempotent_step("optional", fetch).await.unwrap_or(0);
            Ok(json!([handled, cx.idempotent_step("needed", fetch).await?]))
        }
    });
    let failure = agent.run("").thread("t").await.unwrap_err();
    assert_eq!(failure.error(), &Error::new(ErrorKind::StepFailed, "step `needed` failed: the service is down"));
    is_down.store(false, Ordering::SeqCst);
    assert_eq!(agent.resume("t").await.unwrap().answer(), Some("[0,7]"));
}

#[tokio::test(start_paused = true)]
async fn steps_run_side_by_side_under_a_cap_and_a_wait_takes_no_place() {
    let agent = workflow(&Stored::default(), |cx| async move {
        let each = cx.each(10, 0..200, |item, cx| async move {
            if item < 20 {
                cx.ask(format!("ask {item}"), "?").await?;
            }
            cx.step(format!("work {item}"), || async move {
                sleep(Duration::from_secs(1)).await;
                Ok::<u32, Infallible>(item)
            })
            .await
        });
        Ok(json!(each.await? == (0..200).collect::<Vec<_>>()))
    });
    let began = Instant::now();
    let waiting = agent.run("").thread("t").await.unwrap();
    assert_eq!((waiting.suspensions.len(), began.elapsed().as_secs()), (20, 18));
    let run =
        waiting.suspensions.iter().fold(agent.resume("t"), |run, open| run.decision(&open.id, Decision::approve()));
    assert_eq!((run.await.unwrap().answer(), began.elapsed().as_secs()), (Some("true"), 20));
}

#[tokio::test]
async fn waits_past_a_thousand_open_as_earlier_ones_end() {
    let agent = Agent::workflow("flow", |(), cx: Steps| async move {
        Ok(cx.each(1, 0..1_005, |item, cx| async move { cx.ask(format!("{item}"), "?").await }).await?.len())
    });
    let (agent, mut open) = (agent.build(), Vec::new());
    let mut result = agent.run("").thread("t").await.unwrap();
    while result.status == RunStatus::Suspended {
        open.push(result.suspensions.len());
        let run =
            result.suspensions.iter().fold(agent.resume("t"), |run, open| run.decision(&open.id, Decision::approve()));
        result = run.await.unwrap();
    }
    assert_eq!((open, result.answer()), (vec![1_000, 5], Some("1005")));
}

#[tokio::test(start_paused = true)]
async fn a_sleep_suspends_the_run_and_holds_no_claim() {
    let agent =
        workflow(&Stored::default(), |cx| async move { cx.sleep("cooling off", DAY).await.map(|()| json!("woke")) });
    let waiting = agent.run("").thread("t").await.unwrap();
    assert_eq!(waiting.suspensions[0].kind, SuspensionKind::Timer);
    sleep(DAY / 2).await;
    assert!(agent.run("").thread("t").await.unwrap_err().to_string().contains("resume that"));
    drop(agent.threads().journal().claim(&"t".into()).await.unwrap());
    assert_eq!(agent.threads().get("t").suspensions().await.unwrap(), waiting.suspensions);
    sleep(DAY).await;
    assert_eq!(agent.resume("t").await.unwrap().answer(), Some("woke"));
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_while_other_steps_are_at_work() {
    let agent = workflow(&Stored::default(), |cx| async move {
        let slow = cx.step("slow", || async {
            sleep(DAY).await;
            Ok::<_, Infallible>(())
        });
        let question = Question::new("?").with_timeout(DAY / 2);
        let (slow, timed, answered) = tokio::join!(slow, cx.ask("timed", question), cx.ask("answered", "?"));
        slow?;
        Ok(json!([timed?.approved, answered?.approved]))
    });
    let run = tokio::spawn(agent.run("").thread("t").into_future());
    sleep(DAY * 3 / 4).await;
    let journal = agent.threads().journal();
    let [open] = &journal.suspensions(&"t".into()).await.unwrap()[..] else { panic!("one wait is left") };
    assert_eq!(journal.summary(&"t".into()).await.unwrap().unwrap().status.to_string(), "running");
    journal.resolve(&"t".into(), &open.id, Decision::approve()).await.unwrap();
    assert_eq!(run.await.unwrap().unwrap().answer(), Some("[false,true]"));
}

#[tokio::test]
async fn a_signal_counts_whether_it_comes_before_or_after_its_wait() {
    let agent = workflow(&Stored::default(), |cx| async move {
        Ok(json!([cx.signal("first", None).await?, cx.signal("second", None).await?]))
    });
    agent.run("").thread("t").await.unwrap();
    let thread = agent.threads().get("t");
    thread.signal("second", json!(2)).await.unwrap();
    assert_eq!(agent.resume("t").await.unwrap().status, RunStatus::Suspended);
    thread.signal("first", json!(1)).await.unwrap();
    assert_eq!(agent.resume("t").await.unwrap().answer(), Some("[1,2]"));
    assert_eq!(thread.signal("third", json!(3)).await.unwrap_err().kind(), ErrorKind::InvalidState);
}

#[tokio::test]
async fn a_typed_question_takes_only_an_answer_that_fits() {
    let agent =
        workflow(&Stored::default(), |cx| async move { Ok(json!(cx.ask_for::<u8>("count", "How many?").await?)) });
    let id = agent.run("").thread("t").await.unwrap().suspension.unwrap().id;
    for wrong in [Decision::approve(), Decision::answer("many"), Decision::answer(300)] {
        agent.threads().journal().resolve(&"t".into(), &id, wrong.clone()).await.unwrap_err();
        assert_eq!(agent.resume("t").decision(&id, wrong).await.unwrap_err().error().kind(), ErrorKind::InvalidRequest);
    }
    assert_eq!(agent.resume("t").decision(&id, Decision::answer(3)).await.unwrap().answer(), Some("3"));
}

#[tokio::test]
async fn a_durable_tool_is_approved_once_and_goes_on_after_its_question() {
    let effects = Effects::default();
    let seen = effects.clone();
    let refund = FnTool::durable("refund", "", move |_: Note, cx: Steps| {
        let effects = seen.clone();
        async move {
            effect(&cx, &effects, "load").await?;
            let words = cx.ask("sign-off", "Refund?").await?.reason;
            effect(&cx, &effects, "pay").await.map(|_| words.unwrap_or_default())
        }
    });
    let tools = ToolRegistry::new().with(refund.with_spec(ToolSpec::needing_approval)).unwrap();
    let agent =
        builder(&ScriptedModel::new([call("refund", ""), say("done")])).tools(tools).tool_context(suspending()).build();
    let (mut result, mut kinds) = (agent.run("Go.").thread("t").await.unwrap(), Vec::new());
    while let Some(open) = result.suspension {
        kinds.push(open.kind);
        result = agent.resume("t").decision(open.id, Decision::approve().with_reason("Fine.")).await.unwrap();
    }
    assert_eq!(kinds, [SuspensionKind::Approval, SuspensionKind::Question]);
    assert_eq!((outputs(&result), effects.all()), (vec!["Fine.".into()], vec!["load".into(), "pay".into()]));
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn no_step_begins_after_cancellation_and_a_resumed_run_takes_it() {
    let (journal, effects, token) = (Stored::default(), Effects::default(), CancelToken::new());
    let agent = steps_then_question(&journal, &effects, &["a", "b"]);
    let events = agent.run("").thread("t").cancel_token(token.clone()).detailed_events();
    let events = until(events, |event| matches!(event, RunEvent::StepFinished(_))).await;
    token.cancel();
    assert_eq!((result_of(events).await.status, effects.all().len()), (RunStatus::Cancelled, 1));
    agent.resume("t").await.unwrap();
    assert_eq!(effects.all(), ["a", "b"]);
}

#[tokio::test]
async fn input_that_does_not_fit_and_a_panic_fail_the_run() {
    let double =
        Agent::workflow("double", |number: u8, _| async move { Ok(number.checked_mul(2).expect("too large")) }).build();
    assert_eq!(double.run("21").typed::<u8>().await.unwrap(), 42);
    assert!(double.run("many").await.unwrap_err().to_string().contains("input cannot be read as JSON of the type `"));
    assert!(double.run("200").await.unwrap_err().to_string().contains("panicked: too large"));
}
