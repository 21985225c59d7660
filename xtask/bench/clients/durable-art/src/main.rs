//! ART's durable steps, through the agent, the engine and the tool registry. Only the adapter is a stand-in.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};
use art_agent::{Agent, RunSettings};
use art_core::{
    CallOptions, Error, ErrorKind, EventKind, EventStream, FinishReason, Metadata, Prompt, ProviderAdapter,
    ProviderConfig, Tool, ToolCall, ToolContext, ToolOutput, ToolSpec, async_trait,
    journal::{Entry, Journal},
};
use art_manager::{Engine, Manager, Provider};
use art_store_postgres::PostgresJournal;
use art_store_redis::RedisJournal;
use art_store_sqlite::SqliteJournal;
use art_tools::ToolRegistry;
use serde_json::{Value, json};
use workload::{
    durable::{self, ANSWER, Job, System},
    text, tools,
};

const PROVIDER: &str = "instant";
const TOOL: &str = "search";
/// In tokens. A thread is compacted every few steps, so that its prompt stays the same size however long it gets.
const SMALL_WINDOW: u64 = 8_000;

struct Art {
    agent: Agent,
    journal: Arc<dyn Journal>,
    model: Model,
}

#[derive(Clone)]
struct Model {
    job: Arc<Job>,
    last_prompt_bytes: Arc<AtomicUsize>,
}

#[async_trait]
impl ProviderAdapter for Model {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> art_core::Result<EventStream> {
        let is_summary = options.tools().is_empty();
        let call = if is_summary { None } else { self.job.next_call(steps_left(prompt)?) };
        let (reply, finish) = match call {
            Some(call) => (ToolCall::new(TOOL, json!(call).to_string()).into(), FinishReason::ToolCalls),
            None => {
                self.last_prompt_bytes.store(prompt.iter().map(|message| message.text().len()).sum(), Relaxed);
                (EventKind::text(ANSWER), FinishReason::Stop)
            }
        };
        Ok(EventStream::from_events(options, [reply, Metadata::new().with_finish(finish).into(), EventKind::End]))
    }
}

/// It is the first number in the question, and in each tool result.
fn steps_left(prompt: &Prompt) -> art_core::Result<usize> {
    let number_in = |text: &str| text.split_whitespace().find_map(|word| word.parse().ok());
    let left = prompt.last().and_then(|last| match last.tool_results().next() {
        Some(result) => number_in(&result.content),
        None => number_in(&last.text()),
    });
    left.ok_or_else(|| Error::new(ErrorKind::Other, "the prompt does not end in a question or a result"))
}

struct Search(ToolSpec, Arc<Job>);

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn run(&self, arguments: Value, _: &ToolContext) -> ToolOutput {
        match serde_json::from_value(arguments) {
            Ok(call) => ToolOutput::text(self.1.run_tool(&call)),
            Err(error) => ToolOutput::error(error.to_string()),
        }
    }
}

async fn journal_at(store: &str) -> Result<Arc<dyn Journal>> {
    Ok(match store.split_once("://") {
        Some(("postgres", _)) => Arc::new(PostgresJournal::new(store)?),
        Some(("redis", _)) => Arc::new(RedisJournal::new(store)?),
        _ => Arc::new(SqliteJournal::open(store).await?),
    })
}

impl System for Art {
    async fn open(job: &Job) -> Result<Self> {
        let (job, journal) = (Arc::new(job.clone()), journal_at(&job.store).await?);
        let model = Model { job: job.clone(), last_prompt_bytes: Arc::default() };
        let adapter = model.clone();
        let provider = Provider::new(PROVIDER, move |_: &ProviderConfig| Ok(adapter.clone()));
        let engine = Engine::new(Manager::builder().provider(provider.with_max_parallel(job.at_once)).build());

        let schema = json!({
            "type": "object",
            "properties": { "left": { "type": "integer" }, "query": { "type": "string" } },
            "required": ["left", "query"],
        });
        let registry = ToolRegistry::new();
        registry.register(Search(ToolSpec::new(TOOL, tools::DESCRIPTION, schema), job.clone()))?;

        let mut settings = RunSettings::default().with_system_prompt(text::SYSTEM).with_max_iterations(None);
        if job.thread.is_some() {
            settings = settings.with_context_window(SMALL_WINDOW);
        }
        let agent = Agent::builder(engine, ProviderConfig::new(PROVIDER, "model")).tools(registry);
        Ok(Self { agent: agent.settings(|_| settings).journal(journal.clone()).build(), journal, model })
    }

    async fn run(&self, name: &str, thread: Option<&str>, steps: usize) -> Result<String> {
        let run = self.agent.run(format!("{steps} searches, please."));
        let run = match thread {
            Some(thread) => run.thread(thread).key(name),
            None => run.thread(name),
        };
        run.await?.response.context("the run has no answer")
    }

    async fn stored_results(&self, name: &str, thread: Option<&str>) -> Result<Vec<String>> {
        let thread = thread.unwrap_or(name).into();
        let summary = self.journal.summary(&thread).await?.context("the thread is not stored")?;
        ensure!(!summary.has_open_run(), "the run's end is not stored");
        let records = self.journal.read(&thread, summary.last_run.context("no run is stored")?, usize::MAX).await?;
        let (mut starts, mut results) = (0, Vec::new());
        for record in &records {
            match record.entry() {
                Entry::ToolStarted(_) => starts += 1,
                Entry::ToolFinished(end) => results.push(end.output.render().into_owned()),
                _ => {}
            }
        }
        ensure!(starts == results.len(), "{starts} starts of tools are stored, and {} ends", results.len());
        Ok(results)
    }

    fn prompt_bytes(&self) -> usize {
        self.model.last_prompt_bytes.load(Relaxed)
    }
}

fn main() -> Result<()> {
    durable::measure::<Art>()
}
