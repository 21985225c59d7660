//! A worker with a workflow of its own, which has an agent review a refund and a person sign it off. Start as many as
//! you like. Any of them continues a run that another began.
//!
//! ```sh
//! export REDIS_URL=redis://localhost:6379/0
//! cargo run -p art-integration --example own_worker -- anthropic:MODEL &
//! art jobs submit --agent refund --wait 1042
//! art jobs approve JOB
//! ```

use std::sync::{Arc, Mutex};

use art_agent::{Agent, AgentBuilder};
use art_core::{CancelToken, ProviderConfig, Result, Steps};
use art_queue::{Client, Worker, WorkerBuilder};
use art_runtime::{Config, Runtime};
use art_store_redis::RedisJournal;

/// Stands for a database pool: the orders that were refunded.
#[derive(Clone, Default)]
struct Database(Arc<Mutex<Vec<u32>>>);

async fn refund(order: u32, cx: Steps, database: Database) -> Result<String> {
    let question = format!("Is there a reason not to refund order {order}?");
    let review = cx.run("review", cx.context().dependency::<Agent>()?, question).await?.response.unwrap_or_default();
    if !cx.ask("sign-off", format!("Refund order {order}? The reviewer says: {review}")).await?.approved {
        return Ok(format!("Order {order} is not refunded."));
    }
    let pay = async || {
        database.0.lock().unwrap().push(order);
        Result::<()>::Ok(())
    };
    cx.step("pay", pay).await?;
    Ok(format!("Order {order} is refunded."))
}

fn with_agents(worker: WorkerBuilder, reviewer: AgentBuilder, database: Database) -> WorkerBuilder {
    let workflow = Agent::workflow("refund", move |order: u32, cx: Steps| refund(order, cx, database.clone()));
    worker.agent(workflow.dependency(reviewer.build()))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model: ProviderConfig = std::env::args().nth(1).ok_or("usage: own_worker PROVIDER:MODEL")?.parse()?;
    let url = std::env::var("REDIS_URL")?;
    let runtime = Runtime::new(Config::load(None)?)?;
    let worker = Worker::builder(Client::new(&url)?, runtime.engine()).journal(RedisJournal::new(&url)?);
    let worker = with_agents(worker, runtime.agent(model), Database::default()).build()?;

    let stop = CancelToken::new();
    let stop_at_ctrl_c = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| stop_at_ctrl_c.cancel()) });
    Ok(worker.run(&stop).await?)
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn one_worker_asks_and_another_pays() -> Result<(), Box<dyn std::error::Error>> {
    use art_queue::{Job, JobStatus};
    let redis = art_testkit::RedisServer::start()?;
    let database = Database::default();
    let queue = Client::new(&redis.url())?;
    let journal = RedisJournal::new(&redis.url())?;
    let model = art_testkit::ScriptedModel::new(["No."]);
    let id = queue.submit(&Job::run("1042").with_agent("refund")).await?;
    let next_result = async || {
        let reviewer = Agent::builder(model.clone(), ProviderConfig::new("any", "model"));
        let worker = Worker::builder(queue.clone(), model.clone()).journal(journal.clone());
        let worker = with_agents(worker, reviewer, database.clone()).build()?;
        let stop = CancelToken::new();
        let wait = async {
            let result = queue.wait(&id, std::time::Duration::from_secs(60)).await;
            stop.cancel();
            result
        };
        tokio::try_join!(worker.run(&stop), wait).map(|((), result)| result)
    };

    assert_eq!(next_result().await?.status, JobStatus::Suspended);
    queue.approve(&journal, &id, art_agent::Decision::approve()).await?;
    assert_eq!(next_result().await?.final_text.as_deref(), Some("Order 1042 is refunded."));
    assert_eq!(*database.0.lock().unwrap(), [1042]);
    Ok(())
}
