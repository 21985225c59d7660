//! `art jobs submit`

use std::path::PathBuf;

use art_core::ProviderConfig;
use art_queue::{Client, Job};
use art_runtime::Config;
use serde_json::Value;

use super::{Waiting, print_id, show};
use crate::{
    args::{Global, Question, tool_names},
    exit::{Exit, Failure},
    input, terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to ask; - reads standard input
    prompt: String,
    /// Which agent runs: loop, pes, or a named agent or workflow of the workers [default: the thread's named agent, else loop]
    ///
    /// `step` is one reasoning step as Savant submits it.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model, of a provider that the workers have [default: theirs]
    #[arg(short, long, value_name = "PROVIDER:MODEL")]
    model: Option<ProviderConfig>,
    /// Send the key in this variable with the job, for the worker to use instead of its own
    #[arg(long, value_name = "VARIABLE", requires = "model")]
    key_from: Option<String>,
    /// Use the key that the workers know by this name, instead of their own
    #[arg(long, value_name = "NAME", conflicts_with = "key_from")]
    credential: Option<String>,
    /// The end user of the run
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// The run's own data, such as its tenant, for its tools and hooks
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    context: Option<Value>,
    /// Ask for JSON that is valid against this JSON Schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Instructions to add to the prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Those of the workers' tools that a run may use, or the names that a step may pick
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Continue this thread in Redis; it is created on first use
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// The model turns that a loop run may use, up to the workers' own limit
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// Have the worker POST the result here
    #[arg(long, value_name = "URL")]
    callback: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub(super) async fn run(args: Args, config: &Config, queue: &Client, global: &Global) -> Result<Exit, Failure> {
    let id = queue.submit(&job(&args, config)?).await?;
    let Some(limit) = args.waiting.limit() else { return print_id(&id, global) };
    terminal::note(&format!("Queued as {id}."));
    show::result(&id, &queue.wait(&id, limit).await?, global)
}

fn job(args: &Args, config: &Config) -> Result<Job, Failure> {
    let message = input::message(&Question { prompt: args.prompt.clone(), attach: Vec::new() })?;
    input::require_text(&message)?;
    let mut job = match args.agent.as_deref() {
        Some("step") => step(args, &message.text())?,
        _ => whole_run(args, &message.text())?,
    };
    if let Some(variable) = &args.key_from {
        let unset = || Failure::usage("the variable that --key-from names is not set");
        job = job.with_api_key(config.variable(variable).ok_or_else(unset)?);
    }
    if let Some(model) = &args.model {
        job = job.with_model(model);
    }
    if let Some(text) = &args.system {
        job = job.with_instructions(text);
    }
    if let Some(tools) = &args.tools {
        job = job.with_tools(tool_names(tools));
    }
    if let Some(url) = &args.callback {
        job = job.with_callback(url);
    }
    Ok(job)
}

fn step(args: &Args, goal: &str) -> Result<Job, Failure> {
    let flags_of_runs = [
        ("--thread", args.thread.is_some()),
        ("--max-iterations", args.max_iterations.is_some()),
        ("--credential", args.credential.is_some()),
        ("--user", args.user.is_some()),
        ("--context", args.context.is_some()),
        ("--schema", args.schema.is_some()),
    ];
    match flags_of_runs.into_iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Failure::usage(format!("{flag} is for whole runs, not for a step"))),
        None => Ok(Job::step(goal)),
    }
}

fn whole_run(args: &Args, message: &str) -> Result<Job, Failure> {
    let mut job = Job::run(message).with_field("max_iterations", args.max_iterations);
    if let Some(name) = &args.agent {
        job = job.with_agent(name);
    }
    if let Some(thread) = &args.thread {
        job = job.with_thread(thread.as_str());
    }
    if let Some(name) = &args.credential {
        job = job.with_credential(name);
    }
    if let Some(user) = &args.user {
        job = job.with_user(user);
    }
    if let Some(data) = &args.context {
        job = job.with_context(data.clone());
    }
    if let Some(schema) = input::schema(args.schema.as_deref())? {
        job = job.with_output_schema(schema.json().clone());
    }
    Ok(job)
}
