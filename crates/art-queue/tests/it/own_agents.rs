//! A program's own agents and workflows on a worker, and what a job carries to them.

use art_agent::Agent;
use art_core::{
    AdapterOptions, Error, ErrorKind, ProviderConfig, Result, Steps,
    journal::{Decision, Entry, JournalExt, MemoryJournal},
};
use art_queue::{Client, Job, JobStatus, Worker};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::{
    fleet::{KEY, start},
    shop::{Shop, saying},
};

fn credentials(name: &str, _: &ProviderConfig) -> Result<AdapterOptions> {
    Ok(AdapterOptions::new().with_api_key(format!("key-of-{name}")))
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_carries_its_user_context_schema_and_credential() {
    for agent in ["loop", "clerk"] {
        let (shop, model) = (Shop::new(|spec| spec), ScriptedModel::new([r#"{"sum": "7"}"#, r#"{"sum": 7}"#]));
        let clerk = Agent::builder(model.clone(), "lab:m".parse().unwrap()).name("clerk");
        let _running = start(shop.worker("w:1", &model).agent(clerk.credentials(credentials)).credentials(credentials));

        let schema = json!({"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]});
        let job = Job::run("Add up.").with_agent(agent).with_user("ada").with_context(json!({"tenant": 4}));
        let id = shop.fleet.queue.submit(&job.with_output_schema(schema).with_credential("acme")).await.unwrap();
        let answer = shop.fleet.result(&id).await.final_text.unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(&answer).unwrap(), json!({"sum": 7}));

        let records = shop.journal().read_all(&id.into()).await.unwrap();
        let Entry::RunStarted(start) = records[0].entry() else { panic!("{records:?}") };
        assert_eq!((start.user_id.as_deref(), &start.context), (Some("ada"), &json!({"tenant": 4})));
        assert_eq!(model.calls()[1].options.provider().options().api_key.as_ref().unwrap().expose(), "key-of-acme");
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_names_a_workflow_which_an_answer_and_a_signal_wake() {
    let shop = Shop::new(|spec| spec);
    let (queue, journal) = (&shop.fleet.queue, shop.journal());
    let refund = Agent::workflow("refund", |order: u32, cx: Steps| async move {
        let approved = cx.ask("sign-off", format!("Refund order {order}?")).await?.approved;
        let parcel = cx.signal("returned", None).await?.unwrap_or_default();
        Ok(format!("{order} {approved} {parcel}"))
    });
    let _running = start(shop.worker("w:1", &saying("unused")).agent(refund));

    let job = Job::run("7").with_agent("refund");
    let id = queue.submit(&job).await.unwrap();
    assert_eq!(shop.fleet.result(&id).await.status, JobStatus::Suspended);
    queue.approve(&journal, &id, Decision::approve()).await.unwrap();
    assert_eq!(shop.fleet.result(&id).await.status, JobStatus::Suspended);
    let behind = queue.submit(&job.clone().with_thread(id.as_str())).await.unwrap();
    let early = queue.signal(&journal, &behind, "returned", json!("broken")).await.unwrap_err();
    assert!(early.message().contains("has not begun"), "{early}");
    queue.signal(&journal, &id, "returned", json!("intact")).await.unwrap();
    assert_eq!(shop.fleet.result(&id).await.final_text.as_deref(), Some(r#"7 true "intact""#));

    let keyed = queue.submit(&job.with_api_key(KEY)).await.unwrap();
    assert!(shop.fleet.result(&keyed).await.error.unwrap().contains("has no model"));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_run_that_is_refused_for_now_fails_instead_of_holding_its_place() {
    let shop = Shop::new(|spec| spec);
    let vault_is_down = |_: &str, _: &ProviderConfig| -> Result<AdapterOptions> {
        Err(Error::new(ErrorKind::Connection, "the vault is down"))
    };
    let running = start(shop.worker("w:1", &saying("unused")).credentials(vault_is_down));
    let id = shop.fleet.queue.submit(&Job::run("Hi.").with_credential("acme")).await.unwrap();
    assert!(shop.fleet.result(&id).await.error.unwrap().contains("the vault is down"));
    running.worker.health().unwrap();
}

#[test]
fn agents_need_a_journal_and_a_name_that_a_job_can_give() {
    let model = saying("unused");
    let with_agent = |name: &str| {
        let agent = Agent::builder(model.clone(), "lab:m".parse().unwrap()).name(name);
        Worker::builder(Client::new("redis://127.0.0.1").unwrap(), model.clone()).agent(agent)
    };
    assert!(with_agent("clerk").build().unwrap_err().message().contains("need a `journal`"));
    let reserved = with_agent("loop").journal(MemoryJournal::new()).build().unwrap_err();
    assert!(reserved.message().contains("cannot be named `loop`"), "{reserved}");
}
