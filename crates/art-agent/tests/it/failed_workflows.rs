//! What a workflow's failure leaves behind, and what resuming it tries again.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use art_agent::{Agent, Decision, RunStatus};
use art_core::{Error, ErrorKind, Result, Steps};
use art_testkit::{ScriptedModel, ScriptedReply};

use crate::support::*;

/// A service that is down until it is mended.
#[derive(Clone, Default)]
struct World {
    is_mended: Arc<AtomicBool>,
    effects: Effects,
}

impl World {
    fn workflow<F>(&self, function: impl Fn(Steps) -> F + Send + Sync + 'static) -> Agent
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Agent::workflow("flow", move |(), cx| function(cx)).dependency(self.clone()).journal(Stored::default()).build()
    }

    async fn fail_then_mend(&self, agent: &Agent) {
        agent.run("").thread("t").await.unwrap_err();
        self.is_mended.store(true, Ordering::SeqCst);
    }

    fn count(&self, prefix: &str) -> usize {
        self.effects.all().iter().filter(|effect| effect.starts_with(prefix)).count()
    }
}

async fn fetch(cx: &Steps, name: &str) -> Result<()> {
    let is_mended = cx.context().dependency::<World>()?.is_mended.load(Ordering::SeqCst);
    cx.idempotent_step(name, async || if is_mended { Ok(()) } else { Err("down") }).await
}

async fn effect(cx: &Steps, name: &str) -> Result<()> {
    let world = cx.context().dependency::<World>()?;
    cx.step(name, async || {
        world.effects.add(name);
        Ok::<_, Infallible>(())
    })
    .await
}

async fn fetch_and_pay(cx: &Steps, item: u32) -> Result<()> {
    if let Err(error) = fetch(cx, &format!("fetch {item}")).await {
        effect(cx, &format!("notify {item}")).await?;
        return Err(error);
    }
    effect(cx, &format!("pay {item}")).await
}

fn wrapped(error: Error) -> Error {
    Error::new(ErrorKind::Other, format!("the batch failed: {error}"))
}

fn replaced(_: Error) -> Error {
    Error::new(ErrorKind::Other, "the batch failed")
}

#[tokio::test(start_paused = true)]
async fn the_steps_that_cleaned_up_after_a_failure_need_not_be_reached_again() {
    let world = World::default();
    let agent = world.workflow(async |cx| {
        fetch_and_pay(&cx, 1).await.map_err(wrapped)?;
        cx.ask("sign-off", "?").await.map(drop)
    });
    agent.run("").thread("t").await.unwrap_err();
    agent.resume("t").await.unwrap_err();
    world.is_mended.store(true, Ordering::SeqCst);
    let open = agent.resume("t").await.unwrap().suspension.unwrap();
    let result = agent.resume("t").decision(open.id, Decision::approve()).await.unwrap();
    assert_eq!(world.effects.all(), ["notify 1", "pay 1"]);
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test(start_paused = true)]
async fn one_resume_tries_every_failed_item_again_whatever_becomes_of_the_error() {
    for change in [|error| error, wrapped, replaced] {
        let world = World::default();
        let agent = world.workflow(move |cx| async move {
            cx.each(10, 0..50, async |item, cx| fetch_and_pay(&cx, item).await).await.map(drop).map_err(change)
        });
        world.fail_then_mend(&agent).await;
        agent.resume("t").await.unwrap();
        assert_eq!((world.count("notify"), world.count("pay")), (50, 50));
    }
}

#[tokio::test(start_paused = true)]
async fn failures_that_no_step_followed_are_tried_again() {
    let world = World::default();
    let agent = world.workflow(async |cx| {
        let batch = cx.each(2, 0..5, async |item, cx| Ok(fetch(&cx, &format!("fetch {item}")).await));
        let (a, b, batch) = tokio::join!(fetch(&cx, "a"), fetch(&cx, "b"), batch);
        batch?.into_iter().chain([a, b]).collect::<Result<()>>().map_err(replaced)
    });
    world.fail_then_mend(&agent).await;
    assert_eq!(agent.resume("t").await.unwrap().status, RunStatus::Success);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_the_code_worked_around_stays_a_failure() {
    let world = World::default();
    let agent = world.workflow(async |cx| {
        let pay = async |item, cx: Steps| {
            let by = if fetch(&cx, &format!("card {item}")).await.is_ok() { "card" } else { "invoice" };
            effect(&cx, &format!("pay by {by} {item}")).await?;
            if item == 0 { Ok(()) } else { fetch(&cx, &format!("receipt {item}")).await }
        };
        pay(0, cx.clone()).await?;
        cx.each(2, 1..4, pay).await.map(drop)
    });
    world.fail_then_mend(&agent).await;
    agent.resume("t").await.unwrap();
    assert_eq!((world.count("pay by invoice"), world.count("pay by card")), (4, 0));
}

#[tokio::test(start_paused = true)]
async fn of_two_children_with_the_same_error_only_the_one_that_ended_the_run_goes_on() {
    let world = World::default();
    let child = world.workflow(async |cx| fetch(&cx, "fetch").await);
    let agent = world.workflow(move |cx| {
        let child = child.clone();
        async move {
            let by = if cx.run("card", &child, "").await.is_ok() { "card" } else { "invoice" };
            effect(&cx, by).await?;
            cx.run("receipt", &child, "").await?;
            Ok(())
        }
    });
    world.fail_then_mend(&agent).await;
    agent.resume("t").await.unwrap();
    assert_eq!(world.effects.all(), ["invoice"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_workflow_leaves_no_child_running_and_can_take_it_up_again() {
    let world = World::default();
    let slow = ScriptedModel::from_fn(|_, _| ScriptedReply::new().with_wait(Duration::from_secs(60)).with_text("a"));
    let worker = builder(&slow).build();
    let inner = world.workflow(move |cx| {
        let worker = worker.clone();
        async move {
            let work = async { Ok(cx.run("a", &worker, "Go.").await?) };
            let fail = async { cx.sleep("nap", Duration::from_secs(1)).await.and(fetch(&cx, "b").await) };
            tokio::try_join!(work, fail).map(drop)
        }
    });
    let child = inner.clone();
    let outer = world.workflow(move |cx| {
        let child = child.clone();
        async move { cx.run("inner", &child, "").await.map(drop).or(Ok(())) }
    });
    outer.run("").thread("t").await.unwrap();
    assert_eq!(statuses_of_threads(&outer).await, ["success", "error", "cancelled"]);

    world.fail_then_mend(&inner).await;
    inner.resume("t").await.unwrap();
    assert_eq!(statuses_of_threads(&inner).await, ["success"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_question_that_a_childs_failure_withdrew_is_asked_again_and_not_taken_for_denied() {
    let world = World::default();
    let mut agent = world.workflow(async |cx| {
        let fail = async { cx.sleep("nap", Duration::from_secs(1)).await.and(fetch(&cx, "fetch").await) };
        let wait = cx.idempotent_step("wait", async || {
            tokio::time::sleep(Duration::from_secs(60)).await;
            Ok::<_, Infallible>(())
        });
        let (decision, (), ()) = tokio::try_join!(cx.ask("sign-off", "?"), fail, wait)?;
        effect(&cx, if decision.approved { "approved" } else { "denied" }).await
    });
    for _ in 0..2 {
        let child = agent.clone();
        agent = world.workflow(move |cx| {
            let child = child.clone();
            async move { Ok(cx.run("child", &child, "").await.map(drop)?) }
        });
    }
    world.fail_then_mend(&agent).await;
    let open = agent.resume("t").await.unwrap().suspension.unwrap();
    agent.resume("t").decision(open.id, Decision::approve()).await.unwrap();
    assert_eq!(world.effects.all(), ["approved"]);
}
