//! Wrappers around the engine and the tools, for what an `art_agent::Hook` cannot do: the engine here holds a slot of a
//! shared limit for as long as a reply streams.
//!
//! ```sh
//! cargo run -p art-integration --example hooks -- ollama:qwen3:8b
//! ```

use std::sync::Arc;

use art_agent::Agent;
use art_core::{
    Admission, AdmittedCall, CallOptions, EventStream, Pricing, Prompt, ProviderConfig, ReasoningEngine, Result,
    ToolCall, ToolContext, ToolExecutor, ToolSet, async_trait,
};
use art_runtime::{Config, Runtime};
use art_tools::Builtins;
use tokio::sync::Semaphore;

type Log = Arc<dyn Fn(String) + Send + Sync>;

struct WatchedEngine<E> {
    inner: E,
    /// A fleet would take its slots from a shared store instead.
    slots: Arc<Semaphore>,
    log: Log,
}

#[async_trait]
impl<E: ReasoningEngine> ReasoningEngine for WatchedEngine<E> {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let slot = self.slots.clone().acquire_owned().await;
        (self.log)(format!("asking {} with {} messages", options.provider(), prompt.len()));
        Ok(self.inner.call(prompt, options).await?.holding(slot))
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        self.inner.pricing(model)
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        self.inner.context_window(model)
    }
}

struct WatchedTools<T> {
    inner: T,
    log: Log,
}

#[async_trait]
impl<T: ToolExecutor> ToolExecutor for WatchedTools<T> {
    fn offered(&self, context: &ToolContext) -> ToolSet {
        self.inner.offered(context)
    }

    fn mended_arguments(&self, call: &ToolCall) -> Option<String> {
        self.inner.mended_arguments(call)
    }

    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission {
        let name = call.name().to_owned();
        let log = self.log.clone();
        match self.inner.admit(call, context).await {
            Admission::Run(work) => Admission::Run(AdmittedCall::new(async move {
                let output = work.await;
                log(format!("{name} gave {}", output.render()));
                output
            })),
            other => other,
        }
    }
}

fn watched(engine: impl ReasoningEngine + 'static, model: ProviderConfig, log: Log) -> Result<Agent> {
    let engine = WatchedEngine { inner: engine, slots: Arc::new(Semaphore::new(1)), log: log.clone() };
    let tools = WatchedTools { inner: Builtins::new().registry(["calculator"])?, log };
    Ok(Agent::builder(engine, model).tools(tools).build())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = std::env::args().nth(1).ok_or("usage: hooks PROVIDER:MODEL")?;
    let engine = Runtime::new(Config::load(None)?)?.engine();
    let agent = watched(engine, model.parse()?, Arc::new(|line| eprintln!("{line}")))?;
    println!("{}", agent.run("What is 6 * 7?").await?.answer().unwrap_or_default());
    Ok(())
}

#[tokio::test]
async fn every_call_is_seen_and_gives_its_slot_back() -> Result<()> {
    let call = art_testkit::ScriptedReply::tool_call("calculator", serde_json::json!({"expression": "6 * 7"}));
    let model = art_testkit::ScriptedModel::new([call, "It is 42.".into()]);
    let (lines, seen) = std::sync::mpsc::channel();

    watched(model, "any:model".parse()?, Arc::new(move |line| lines.send(line).unwrap()))?.run("Go.").await?;

    let expected = ["asking any:model with 1 messages", "calculator gave 42", "asking any:model with 3 messages"];
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), expected);
    Ok(())
}
