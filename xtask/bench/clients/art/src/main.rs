//! ART, by its public path: manager and engine, and for the tool loop the agent with its registry and journal.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use art_agent::{Agent, RunEvent, RunSettings};
use art_core::{
    AdapterOptions, CallOptions, EventKind, Message, ProviderConfig, ProviderManager, ReasoningEngine, Tool,
    ToolContext, ToolOutput, ToolSpec, async_trait, journal::MemoryJournal,
};
use art_manager::{Engine, Manager, Provider};
use art_providers_anthropic::AnthropicAdapter;
use art_providers_gemini::GeminiAdapter;
use art_providers_ollama::OllamaAdapter;
use art_providers_openai::{ChatAdapter, ResponsesAdapter};
use art_store_sqlite::SqliteJournal;
use art_tools::ToolRegistry;
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::JoinSet;
use workload::{
    Client, KEY, MODEL, Setup, Task, Wire,
    text::{QUESTION, Role, SYSTEM},
    tools::{self, Arguments},
};

const PROVIDER: &str = "mock";

struct Art {
    manager: Manager,
    engine: Engine,
    model: ProviderConfig,
    agent: Agent,
    runs: AtomicUsize,
    _folder: TempDir,
}

struct Search(ToolSpec);

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn run(&self, arguments: Value, _: &ToolContext) -> ToolOutput {
        match serde_json::from_value::<Arguments>(arguments) {
            Ok(arguments) => ToolOutput::text(arguments.run()),
            Err(error) => ToolOutput::error(error.to_string()),
        }
    }
}

fn manager(setup: &Setup) -> Manager {
    let provider = match setup.workload.wire {
        Wire::Chat | Wire::ChatObfuscated | Wire::ChatIrregular => Provider::new(PROVIDER, ChatAdapter::new),
        Wire::Responses => Provider::new(PROVIDER, ResponsesAdapter::new),
        Wire::Anthropic => Provider::new(PROVIDER, AnthropicAdapter::new),
        Wire::Gemini => Provider::new(PROVIDER, GeminiAdapter::new),
        Wire::Ollama => Provider::new(PROVIDER, OllamaAdapter::new),
    };
    let mut options = AdapterOptions::new().with_base_url(&setup.base_url).with_api_key(KEY);
    if matches!(setup.workload.wire, Wire::Ollama) {
        // The mock serves only calls, so it cannot be asked for a window.
        options = options.with_setting("num_ctx", 16_384);
    }
    let provider = provider.with_options(options);
    let provider = match setup.workload.task {
        Task::Fanout { streams: slots, .. } | Task::Lease { slots, .. } => provider.with_max_parallel(slots),
        _ => provider,
    };
    Manager::builder().provider(provider).build()
}

impl Client for Art {
    async fn new(setup: &Setup) -> Result<Self> {
        let (manager, model, folder) = (manager(setup), ProviderConfig::new(PROVIDER, MODEL), TempDir::new()?);
        let (engine, registry) = (Engine::new(manager.clone()), ToolRegistry::new());
        for name in tools::names() {
            registry.register(Search(ToolSpec::new(name, tools::DESCRIPTION, tools::schema())))?;
        }
        let mut settings = RunSettings::default().with_system_prompt(SYSTEM);
        if let Task::Loop { steps, .. } = setup.workload.task {
            settings = settings.with_max_iterations(u32::try_from(steps)?);
        }
        let agent = Agent::builder(engine.clone(), model.clone()).tools(registry).settings(|_| settings);
        let agent = match setup.workload.name {
            "sqlite" => agent.journal(SqliteJournal::open(folder.path().join("journal.db")).await?),
            _ => agent.journal(MemoryJournal::new()),
        };
        Ok(Self { manager, engine, model, agent: agent.build(), runs: AtomicUsize::new(0), _folder: folder })
    }

    async fn stream(&self, mut on_text: impl FnMut(&str) + Send) -> Result<()> {
        let options = CallOptions::new("thread", self.model.clone()).with_stream(true);
        let mut events = self.engine.call(&QUESTION.into(), &options).await?;
        while let Some(event) = events.next().await {
            match event.into_kind() {
                EventKind::Token(token) => on_text(token.text()),
                EventKind::Error(error) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    async fn call(&self, messages: &[(Role, String)]) -> Result<String> {
        let message = |(role, text): &(Role, String)| match role {
            Role::System => Message::system(text),
            Role::User => Message::user(text),
            Role::Assistant => Message::assistant(text),
        };
        let (prompt, options) =
            (messages.iter().map(message).collect(), CallOptions::new("thread", self.model.clone()));
        Ok(self.engine.call(&prompt, &options).await?.reply().await?.text().into())
    }

    async fn tool_loop(&self, _: usize) -> Result<String> {
        let thread = format!("thread-{}", self.runs.fetch_add(1, Relaxed));
        let (mut events, mut answer) = (self.agent.run(QUESTION).thread(thread).events(), None);
        while let Some(event) = events.next().await {
            if let RunEvent::Finished(result) = event {
                ensure!(result.error.is_none(), "the run ended as {:?}: {:?}", result.status, result.error);
                answer = result.response;
            }
        }
        answer.context("the loop has no answer")
    }

    async fn lease(&self, tasks: usize, leases: usize) -> Result<()> {
        let mut running = JoinSet::new();
        for _ in 0..tasks {
            let (manager, model) = (self.manager.clone(), self.model.clone());
            running.spawn(async move {
                for _ in 0..leases / tasks {
                    let _lease = manager.get_adapter(&model).await?;
                    // The other tasks find the slot taken, and queue.
                    tokio::task::yield_now().await;
                }
                Ok(())
            });
        }
        running.join_all().await.into_iter().collect()
    }
}

fn main() -> Result<()> {
    workload::measure::<Art>()
}
