//! Whole runs.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use art_agent::RunSettings;
use art_core::{
    Cost, Error, ErrorKind, ToolSpec, Usage,
    journal::{Decision, Entry, JournalExt, RunStatus, ThreadStatus},
};
use art_queue::{Job, JobState, JobStatus};
use art_testkit::{ScriptedModel, ScriptedReply};
use futures_util::TryStreamExt;
use serde_json::json;

use crate::{
    fleet::{KEY, LEASE, eventually, start, until},
    shop::{Shop, obedient, pays_then, saying},
};

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_run_killed_on_one_worker_finishes_on_another_with_its_tool_run_once() {
    let (shop, first) = (Shop::new(|spec| spec), pays_then(ScriptedReply::stall()));
    let doomed = start(shop.worker("first:1", &first).lease(LEASE));
    let (id, journal) = (shop.submit().await, shop.journal());
    eventually(|| first.calls().len() == 2).await;
    drop(doomed);
    let second = ScriptedModel::new([ScriptedReply::text("It is paid.")]);
    let _heir = start(shop.worker("second:2", &second));

    let followed: Vec<_> = shop.fleet.queue.follow(&journal, &id, 0).try_collect().await.unwrap();
    let result = shop.fleet.result(&id).await;
    assert_eq!((result.final_text.as_deref(), &result.rest["worker_id"]), (Some("It is paid."), &json!("second:2")));
    assert_eq!((shop.payments(), &result.rest["run"]["tool_calls_made"][0]["output"]), (1, &json!("paid")));
    assert_eq!(followed, journal.read_all(&id.as_str().into()).await.unwrap());
    assert!(matches!(followed.last().unwrap().entry(), Entry::RunEnded(_)));
    assert_eq!(second.calls()[0].options.provider(), first.calls()[0].options.provider(), "the key was not kept");
    assert!(followed.iter().all(|record| !record.to_json().unwrap().contains(KEY)));
    shop.fleet.assert_no_claim_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_suspended_run_frees_its_worker_and_goes_on_when_decided() {
    for (decision, payments) in [(Decision::approve(), 1), (Decision::deny(), 0)] {
        let shop = Shop::new(ToolSpec::needing_approval);
        let (queue, journal) = (&shop.fleet.queue, shop.journal());
        let _running = start(shop.worker("w:1", &pays_then(ScriptedReply::text("Done."))));
        let id = shop.submit().await;
        assert_eq!((shop.fleet.result(&id).await.status, shop.payments()), (JobStatus::Suspended, 0));
        shop.fleet.assert_no_claim_is_left().await;
        assert_eq!(queue.jobs(JobState::Suspended, 0, 9).await.unwrap().jobs[0].id.as_ref(), Some(&id));

        let late = queue.answer(&journal, &id, "an-earlier-one", decision.clone()).await.unwrap_err();
        assert!(late.message().contains("not on an-earlier-one"), "{late}");
        assert_eq!(queue.depths().await.unwrap().suspended, 1);

        queue.approve(&journal, &id, decision.clone()).await.unwrap();
        assert_eq!((shop.fleet.result(&id).await.status, shop.payments()), (JobStatus::Ok, payments));
        assert_eq!(queue.approve(&journal, &id, decision).await.unwrap_err().kind(), ErrorKind::InvalidState);
        assert_eq!(queue.depths().await.unwrap().suspended, 0);
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn an_unanswered_suspension_times_out() {
    let (shop, mut settings) = (Shop::new(ToolSpec::needing_approval), RunSettings::default());
    settings.suspension_timeout = Some(Duration::from_millis(300));
    let running =
        start(shop.worker("w:1", &pays_then(ScriptedReply::text("Not paid."))).run_settings(move |_| settings.clone()));
    let id = shop.submit().await;
    eventually(|| running.worker.stats().completed == 1).await;
    assert_eq!((shop.fleet.result(&id).await.final_text.as_deref(), shop.payments()), (Some("Not paid."), 0));
    let records = shop.journal().read_all(&id.into()).await.unwrap();
    assert!(records.iter().any(|record| matches!(record.entry(), Entry::Resolved(end) if end.timed_out)));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn cancelling_closes_the_journal_of_a_running_or_suspended_run() {
    for suspensions in [0, 1] {
        let declare: fn(ToolSpec) -> ToolSpec = if suspensions == 0 { |spec| spec } else { ToolSpec::needing_approval };
        let (shop, model) = (Shop::new(declare), pays_then(ScriptedReply::stall()));
        let running = start(shop.worker("w:1", &model));
        let id = shop.submit().await;
        eventually(|| {
            (model.calls().len(), running.worker.stats().suspended) == (2 - suspensions as usize, suspensions)
        })
        .await;
        assert!(shop.fleet.queue.cancel(&id).await.unwrap());
        assert_eq!(shop.fleet.result(&id).await.status, JobStatus::Canceled);
        until(async || shop.status_of(&id).await == ThreadStatus::Stopped(RunStatus::Cancelled)).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_second_job_continues_a_thread() {
    let (shop, model) = (Shop::new(|spec| spec), ScriptedModel::new(["One.", "Two."].map(ScriptedReply::text)));
    let _running = start(shop.worker("w:1", &model));
    for expected in ["One.", "Two."] {
        let id = shop.fleet.queue.submit(&Job::run("Count.").with_thread("talk")).await.unwrap();
        assert_eq!(shop.fleet.result(&id).await.final_text.as_deref(), Some(expected));
    }
    assert_eq!(model.prompts()[1].len(), 3);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_cannot_ask_for_more_than_the_operator_allows() {
    let (shop, model) = (Shop::new(|spec| spec), ScriptedModel::new([ScriptedReply::text("Hello.")]));
    let _running = start(shop.worker("w:1", &model));
    let jobs = [
        (Job::run("Hi.").with_tools(["shell"]), "`shell` is not enabled on this worker, which has [pay]"),
        (Job::run("Hi.").with_field("max_iterations", 11), "from 1 to 10"),
        (Job::run("Hi.").with_field("max_iterations", "5"), "a whole number"),
        (Job::run("Hi.").with_model(&"opnai:m".parse().unwrap()), "no provider named `opnai`"),
        (Job::run("Hi.").with_output_schema(json!({"type": 7})), "`output_schema` is not a valid JSON Schema"),
        (Job::run("Hi.").with_credential("acme").with_api_key(KEY), "not both"),
        (Job::run("Hi.").with_credential("acme"), "`acme` cannot be resolved"),
        (Job::run("Hi.").with_field("user_id", 7), "`user_id` must be a string"),
        (Job::run(" "), "needs a `goal_text`"),
        (Job::run("Hi.").with_field("agent", "other"), "`loop` or `pes`"),
    ];
    for (job, cause) in jobs {
        let error = shop.fleet.result(&shop.fleet.queue.submit(&job).await.unwrap()).await.error.unwrap();
        assert!(error.contains(cause), "{error}");
    }
    let modest = Job::run("Hi.").with_tools([""; 0]).with_field("max_iterations", 10.0);
    shop.fleet.result(&shop.fleet.queue.submit(&modest).await.unwrap()).await;
    assert!(model.calls()[0].options.tools().is_empty());
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn an_answer_wakes_its_job_although_nobody_tells_the_queue() {
    let (shop, model) = (Shop::new(ToolSpec::needing_approval), obedient());
    let (queue, journal) = (&shop.fleet.queue, shop.journal());
    let running = start(shop.worker("w:1", &model));
    let id = shop.submit_to("t", "pay").await;
    let wait = shop.fleet.result(&id).await.rest["run"]["suspension"]["id"].as_str().unwrap().to_owned();
    // As after a long wait, the next look at its journal is far off. Even an answer that fails brings it near.
    shop.fleet.command::<()>("ZADD", ("savant:jobs:rechecks", "inf", &id));
    queue.answer(&journal, &id, "another", Decision::approve()).await.unwrap_err();

    journal.resolve(&"t".into(), &wait, Decision::approve()).await.unwrap();
    eventually(|| running.worker.stats().completed == 1).await;
    assert_eq!((shop.payments(), running.worker.stats().suspended), (1, 1));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_woken_run_keeps_its_jobs_record() {
    let shop = Shop::new(ToolSpec::needing_approval);
    let (queue, journal) = (&shop.fleet.queue, shop.journal());
    let running = start(shop.worker("w:1", &obedient()));
    let id = shop.submit_to("t", "pay").await;
    shop.fleet.result(&id).await;
    running.drain().unwrap();
    let let_an_hour_pass = || shop.fleet.command::<()>("DEL", format!("savant:job:meta:{id}"));
    let goal_and_state = async || queue.job(&id).await.unwrap().map(|job| (job.summary.goal, job.summary.state));

    let_an_hour_pass();
    queue.approve(&journal, &id, Decision::approve()).await.unwrap();
    let_an_hour_pass();
    assert_eq!(goal_and_state().await, Some((Some("pay".into()), Some(JobState::Queued))));
    let stuck = crate::fleet::stalling();
    let running = start(shop.worker("w:1", &stuck).drain_timeout(Duration::ZERO));
    eventually(|| stuck.calls().len() == 1).await;
    assert_eq!(goal_and_state().await, Some((Some("pay".into()), Some(JobState::Running))));
    running.drain().unwrap();
    let _running = start(shop.worker("w:1", &obedient()));
    shop.fleet.result(&id).await;
    assert_eq!(goal_and_state().await, Some((Some("pay".into()), Some(JobState::Completed))));
    assert!(shop.fleet.command::<i64>("TTL", format!("savant:job:meta:{id}")) > 0);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn cancelling_needs_no_worker() {
    let (shop, model) = (Shop::new(ToolSpec::needing_approval), obedient());
    let (queue, doomed) = (&shop.fleet.queue, start(shop.worker("w:1", &model).lease(LEASE)));
    let (suspended, behind) = (shop.submit_to("a", "pay").await, shop.submit_to("a", "never asked").await);
    let running = shop.submit_to("b", "stall").await;
    eventually(|| (doomed.worker.stats().suspended, model.open_streams()) == (1, 1)).await;
    drop(doomed);
    let queued = shop.submit_to("c", "never asked").await;
    tokio::time::sleep(LEASE + LEASE / 5).await;

    for id in [&behind, &suspended, &running, &queued] {
        assert!(queue.cancel_in(shop.journal(), id).await.unwrap());
        assert_eq!(queue.result(id).await.unwrap().unwrap().status, JobStatus::Canceled);
        assert!(!queue.cancel(id).await.unwrap());
    }
    for thread in ["a", "b"] {
        assert_eq!(shop.status_of(thread).await, ThreadStatus::Stopped(RunStatus::Cancelled));
    }
    assert_eq!(queue.depths().await.unwrap().canceled, 4);
    shop.fleet.assert_nothing_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_retry_goes_on_with_the_failed_run_and_asks_nothing_twice() {
    let down = || ScriptedReply::error(Error::new(ErrorKind::Auth, "no"));
    let pay = ScriptedReply::tool_call("pay", json!({}));
    let model = ScriptedModel::new([pay, down(), down(), "Paid.".into(), "Paid before.".into()]);
    let shop = Shop::new(|spec| spec);
    let _running = start(shop.worker("w:1", &model));
    let mut id = shop.submit_to("t", "Pay.").await;
    for _ in 0..2 {
        assert_eq!(shop.fleet.result(&id).await.status, JobStatus::Error);
        id = shop.fleet.queue.retry(&id).await.unwrap();
    }
    assert_eq!(shop.fleet.result(&id).await.final_text.as_deref(), Some("Paid."));
    assert_eq!((shop.questions("t").await, shop.payments()), (vec!["Pay.".into()], 1));

    // A question that has its answer can only be asked anew.
    let again = shop.fleet.queue.retry(&id).await.unwrap();
    assert_eq!(shop.fleet.result(&again).await.final_text.as_deref(), Some("Paid before."));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_jobs_key_reaches_no_journal() {
    let (shop, model) = (Shop::new(|spec| spec), obedient());
    let _running = start(shop.worker("w:1", &model));
    let job = Job::run(format!("My key is {KEY}.")).with_instructions(KEY).with_user(KEY).with_api_key(KEY);
    let id = shop.fleet.queue.submit(&job.with_context(json!({KEY: [KEY]}))).await.unwrap();
    assert_eq!(shop.fleet.result(&id).await.final_text.as_deref(), Some("My key is [removed]."));
    for record in shop.journal().read_all(&id.into()).await.unwrap() {
        assert!(!record.to_json().unwrap().contains(KEY), "{record:?}");
    }
    assert_eq!(model.calls()[0].options.provider().options().api_key.as_ref().unwrap().expose(), KEY);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_plain_job_keeps_its_thread_in_format_1() {
    let shop = Shop::new(|spec| spec);
    let _running = start(shop.worker("w:1", &saying("Hello.")));
    shop.fleet.result(&shop.submit_to("t", "Hi.").await).await;
    let stored: Vec<String> = shop.fleet.command("LRANGE", ("savant:thread:records:t", 0, -1));
    assert!(!stored.is_empty() && stored.iter().all(|record| record.starts_with(r#"{"v":1,"#)), "{stored:?}");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_draining_worker_gives_a_long_run_back_between_two_turns() {
    let (shop, mut settings) = (Shop::new(|spec| spec), RunSettings::default());
    settings.max_iterations = Some(1000);
    let turns = AtomicUsize::new(0);
    let endless = ScriptedModel::from_fn(move |_, _| {
        let bill = json!({"bill": turns.fetch_add(1, SeqCst)});
        ScriptedReply::new().with_wait(Duration::from_millis(200)).with_tool_call("pay", bill)
    });
    let first = start(shop.worker("w:1", &endless).drain_timeout(LEASE * 4).run_settings(move |_| settings.clone()));
    let id = shop.submit().await;
    eventually(|| shop.payments() > 0).await;
    first.drain().unwrap();
    assert_eq!(endless.calls().len(), shop.payments(), "a model call was cut off");
    assert_eq!(shop.fleet.queue.job(&id).await.unwrap().unwrap().summary.state, Some(JobState::Queued));

    let _heir = start(shop.worker("w:2", &saying("Done.")));
    assert_eq!(shop.fleet.result(&id).await.final_text.as_deref(), Some("Done."));
    assert_eq!(endless.calls().len(), shop.payments());
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_worker_counts_each_cost_once_and_the_jobs_that_lack_one() {
    let costing = |reply: ScriptedReply| reply.with_usage(Usage::new(9, 1).with_cost(Cost::from_usd(0.25)));
    let priced = [ScriptedReply::tool_call("pay", json!({})), "Paid.".into(), "Yes.".into()].map(costing);
    let (shop, model) = (Shop::new(ToolSpec::needing_approval), ScriptedModel::new(priced));
    model.push("No price.");
    let running = start(shop.worker("w:1", &model));
    let id = shop.submit().await;
    eventually(|| running.worker.stats().suspended == 1).await;
    assert_eq!(running.worker.stats().cost_usd, 0.25);
    shop.fleet.queue.approve(&shop.journal(), &id, Decision::approve()).await.unwrap();
    eventually(|| running.worker.stats().completed == 1).await;
    assert_eq!(shop.fleet.result(&id).await.rest["run"]["usage"]["cost"], json!({"usd": 0.5}));

    shop.fleet.push(&json!({"job_id": "step", "payload": {"goal_text": "Well?"}}));
    shop.fleet.result("step").await;
    shop.fleet.result(&shop.submit().await).await;
    let stats = running.worker.stats();
    assert_eq!((stats.cost_usd, stats.jobs_of_unknown_cost), (0.75, 1));
}
