//! Whole runs of named agents, and threads of a later release.

use std::{sync::Arc, time::Duration};

use art_agent::Agent;
use art_core::{
    Role, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
    journal::{Decision, Journal, JournalExt, RunStatus, ThreadQuery, ThreadStatus},
};
use art_queue::{Job, JobStatus, WorkerBuilder};
use art_store_redis::RedisJournal;
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::ToolRegistry;
use serde_json::{Value, json};

use crate::fleet::{Fleet, KEY, eventually, start};

const HOUR: Duration = Duration::from_secs(3600);

struct Pay(ToolSpec);

#[async_trait]
impl Tool for Pay {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn run(&self, _: Value, _: &ToolContext) -> ToolOutput {
        ToolOutput::text("paid")
    }
}

/// `lead` gives a task to `billing` and `shipping`, whose payments need approval and mention the job's key.
struct Office {
    fleet: Fleet,
    journal: Arc<RedisJournal>,
    model: ScriptedModel,
}

impl Office {
    fn new() -> Self {
        let model = ScriptedModel::from_fn(|prompt, options| {
            let (name, task) = (options.provider().model_id(), json!({"task": "Pay."}));
            match name {
                _ if prompt.iter().any(|message| message.role() == Role::Tool) => format!("{name} is done").into(),
                "lead" => ScriptedReply::tool_call("billing", task.clone()).with_tool_call("shipping", task),
                _ => ScriptedReply::tool_call("pay", json!({"note": KEY})),
            }
        });
        let fleet = Fleet::new();
        Self { journal: Arc::new(RedisJournal::new(&fleet.redis.url()).unwrap()), fleet, model }
    }

    fn worker(&self, patience_of_shipping: Duration) -> WorkerBuilder {
        let agent = |name: &str| {
            let model = format!("lab:{name}").parse().unwrap();
            Agent::builder(self.model.clone(), model).name(name)
        };
        let payer = |name, patience| {
            let pay = Pay(ToolSpec::new("pay", "Pays.", json!({"type": "object"})).needing_approval());
            let tools = ToolRegistry::new().with(pay).unwrap();
            agent(name).tools(tools).settings(|it| it.with_suspension_timeout(patience))
        };
        let lead = agent("lead").delegate("billing").delegate("shipping");
        let worker = self.fleet.worker("w:1", &self.model).journal(self.journal.clone());
        worker.agent(lead).agent(payer("billing", HOUR)).agent(payer("shipping", patience_of_shipping))
    }

    async fn submit(&self) -> String {
        let job = Job::run("Refund.").with_field("agent", "lead").with_api_key(KEY).with_tools(["pay"]);
        self.fleet.queue.submit(&job.with_thread("t")).await.unwrap()
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_teams_job_lends_its_key_and_is_answered_wait_by_wait() {
    let office = Office::new();
    let (_running, id) = (start(office.worker(HOUR)), office.submit().await);
    let (fleet, journal) = (&office.fleet, &*office.journal);
    let suspended = fleet.result(&id).await;
    let ids = [0, 1].map(|index| suspended.rest["run"]["suspensions"][index]["id"].as_str().unwrap());
    assert!(!fleet.command::<String>("GET", format!("savant:result:{id}")).contains(KEY));

    let unclear = fleet.queue.approve(journal, &id, Decision::approve()).await.unwrap_err();
    assert!(ids.iter().all(|id| unclear.message().contains(id)), "{unclear}");
    fleet.queue.answer(journal, &id, ids[1], Decision::approve()).await.unwrap();
    assert_eq!(fleet.result(&id).await.rest["run"]["suspensions"], json!([suspended.rest["run"]["suspension"]]));
    fleet.queue.approve(journal, &id, Decision::deny()).await.unwrap();
    assert_eq!(fleet.result(&id).await.final_text.as_deref(), Some("lead is done"));
    for call in office.model.calls() {
        assert_eq!(call.options.provider().options().api_key.as_ref().map(|key| key.expose()), Some(KEY));
    }

    let next = fleet.queue.submit(&Job::run("Thanks.").with_thread("t")).await.unwrap();
    assert_eq!(fleet.result(&next).await.rest["run"]["agent"], "lead");
    let misspelt = fleet.queue.submit(&Job::run("Hi.").with_field("agent", "biling")).await.unwrap();
    assert!(fleet.result(&misspelt).await.error.unwrap().contains("nearest one is `billing`"));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_wakes_at_its_earliest_deadline() {
    let office = Office::new();
    let (running, id) = (start(office.worker(Duration::from_secs(2))), office.submit().await);
    eventually(|| running.worker.stats().suspended == 2).await;
    let waits = &office.fleet.result(&id).await.rest["run"]["suspensions"];
    assert_eq!((&waits[0]["agent"], &waits[1]), (&json!("billing"), &Value::Null));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn cancelling_a_job_ends_every_wait_and_child() {
    let office = Office::new();
    let (_running, id) = (start(office.worker(HOUR)), office.submit().await);
    assert_eq!(office.fleet.result(&id).await.status, JobStatus::Suspended);
    office.fleet.queue.cancel_in(office.journal.clone(), &id).await.unwrap();
    assert_eq!(office.fleet.result(&id).await.status, JobStatus::Canceled);

    let threads = office.journal.list(&ThreadQuery::page(0, 9)).await.unwrap();
    assert_eq!((threads.len(), office.model.calls().len()), (3, 3));
    for thread in threads {
        assert_eq!(thread.status, ThreadStatus::Stopped(RunStatus::Cancelled), "{}", thread.id);
        assert_eq!(office.journal.suspensions(&thread.id).await.unwrap(), []);
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_thread_of_a_later_release_is_left_for_another_worker() {
    for agent in ["lead", "billing"] {
        let office = Office::new();
        let (fleet, journal) = (&office.fleet, &*office.journal);
        let (old, id) = (start(office.worker(HOUR).max_attempts(1)), office.submit().await);
        fleet.result(&id).await;
        let threads = journal.list(&ThreadQuery::page(0, 9)).await.unwrap();
        let thread = threads.into_iter().find(|it| it.agent.as_deref() == Some(agent)).unwrap().id;
        let records = format!("savant:thread:records:{thread}");
        let readable: String = fleet.command("LINDEX", (&records, 1));
        fleet.command::<()>("LSET", (&records, 1, r#"{"v":99,"seq":1,"at":1,"entry":{"type":"new"}}"#));

        let waits = journal.suspensions(&"t".into()).await.unwrap();
        let billing = waits.iter().find(|wait| wait.agent.as_deref() == Some("billing")).unwrap();
        fleet.queue.answer(journal, &id, &billing.id, Decision::approve()).await.unwrap();
        eventually(|| !fleet.command::<Vec<String>>("KEYS", "savant:job:unreadable:*").is_empty()).await;
        let behind = fleet.queue.submit(&Job::run("Pay.").with_field("agent", "shipping")).await.unwrap();
        assert_eq!(fleet.result(&behind).await.status, JobStatus::Suspended);
        assert_eq!(fleet.queue.result(&id).await.unwrap(), None);
        assert_eq!((fleet.command::<u64>("HLEN", "savant:jobs:deaths"), old.worker.stats().failed), (0, 0));

        // Only a worker that passes the job over, and does not try it again and again, leaves it to the new one.
        fleet.command::<()>("LSET", (&records, 1, readable));
        let _new = start(office.worker(HOUR).id("new:2").max_attempts(1));
        let result = fleet.result(&id).await;
        assert_eq!((result.status, &result.rest["worker_id"]), (JobStatus::Suspended, &json!("new:2")), "{agent}");
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn an_open_run_is_left_for_a_worker_that_has_its_agent() {
    let office = Office::new();
    let (fleet, journal) = (&office.fleet, &*office.journal);
    let first = start(office.worker(HOUR));
    let id = fleet.queue.submit(&Job::run("Pay.").with_agent("billing")).await.unwrap();
    fleet.result(&id).await;
    first.drain().unwrap();

    let _without_agents = start(fleet.worker("old:2", &office.model).journal(office.journal.clone()));
    fleet.queue.approve(journal, &id, Decision::approve()).await.unwrap();
    eventually(|| !fleet.command::<Vec<String>>("KEYS", "savant:job:unreadable:*").is_empty()).await;
    let _new = start(office.worker(HOUR));
    assert_eq!(fleet.result(&id).await.final_text.as_deref(), Some("billing is done"));
}
