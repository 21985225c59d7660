//! DBOS for Rust. A run is a workflow, and a step of ours is two of its steps: the model's and the tool's.

use std::sync::Arc;

use anyhow::{Context, Result};
use dbos::{Config, DBOS, EngineOnly, RunOptions, WorkflowRef};
use workload::durable::{self, ANSWER, Job, System};

const TOOL_STEP: &str = "tool";

struct Dbos {
    instance: DBOS,
    agent: WorkflowRef<usize, String, EngineOnly>,
}

async fn agent(job: Arc<Job>, mut left: usize) -> dbos::Result<String> {
    let job = &*job;
    while let Some(call) = dbos::step("model", || async move { dbos::Result::<_>::Ok(job.next_call(left)) }).await? {
        dbos::step(TOOL_STEP, || async { dbos::Result::<_>::Ok(job.run_tool(&call)) }).await?;
        left = call.left;
    }
    Ok(ANSWER.into())
}

impl System for Dbos {
    async fn open(job: &Job) -> Result<Self> {
        // Its pool keeps the default of 10 connections, since 100 are slower.
        let instance = DBOS::new(Config { app_version: Some("1".into()), ..Config::new("bench", &job.store) });
        let job = Arc::new(job.clone());
        let agent = instance.register_workflow("agent", move |steps| agent(job.clone(), steps))?;
        instance.launch().await?;
        Ok(Self { instance, agent })
    }

    async fn run(&self, name: &str, _: Option<&str>, steps: usize) -> Result<String> {
        Ok(self.agent.run_with(steps, RunOptions { workflow_id: Some(name), ..RunOptions::default() }).await?)
    }

    async fn stored_results(&self, name: &str, _: Option<&str>) -> Result<Vec<String>> {
        let steps = self.instance.list_workflow_steps(name).await?;
        let of_tools = steps.into_iter().filter(|step| step.step_name == TOOL_STEP);
        of_tools.map(|step| Ok(serde_json::from_str(&step.output.context("a step has no output")?)?)).collect()
    }
}

fn main() -> Result<()> {
    durable::measure::<Dbos>()
}
