//! Whole runs.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use art_agent::RunSettings;
use art_core::{
    ErrorKind, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
    journal::{Decision, Entry, Journal, JournalExt, RunStatus, ThreadStatus},
};
use art_queue::{Job, JobState, JobStatus, WorkerBuilder};
use art_store_redis::RedisJournal;
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::ToolRegistry;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use crate::fleet::{Fleet, KEY, LEASE, eventually, start};

#[derive(Clone)]
struct Pay {
    spec: ToolSpec,
    payments: Arc<AtomicUsize>,
}

#[async_trait]
impl Tool for Pay {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, _: Value, _: &ToolContext) -> ToolOutput {
        self.payments.fetch_add(1, SeqCst);
        ToolOutput::text("paid")
    }
}

struct Shop {
    fleet: Fleet,
    pay: Pay,
}

impl Shop {
    fn new(declare: fn(ToolSpec) -> ToolSpec) -> Self {
        let spec = declare(ToolSpec::new("pay", "Pays the bill.", json!({"type": "object"})));
        Self { fleet: Fleet::new(), pay: Pay { spec, payments: Arc::default() } }
    }

    fn journal(&self) -> RedisJournal {
        RedisJournal::new(&self.fleet.redis.url()).unwrap().with_claim_ttl(LEASE)
    }

    fn worker(&self, id: &str, model: &ScriptedModel) -> WorkerBuilder {
        let tools = ToolRegistry::new().with(self.pay.clone()).unwrap();
        self.fleet.worker(id, model).journal(self.journal()).tools(tools, ToolContext::new())
    }

    async fn submit(&self) -> String {
        self.fleet.queue.submit(&Job::run("Pay the bill.").with_api_key(KEY)).await.unwrap()
    }

    fn payments(&self) -> usize {
        self.pay.payments.load(SeqCst)
    }
}

fn pays_then(next: ScriptedReply) -> ScriptedModel {
    ScriptedModel::new([ScriptedReply::tool_call("pay", json!({})), next])
}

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
        let thread = shop.journal().summary(&id.into()).await.unwrap().unwrap();
        assert_eq!(thread.status, ThreadStatus::Stopped(RunStatus::Cancelled));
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
