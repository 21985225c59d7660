//! Mocks, and a factory that logs the life of its adapters.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{
    AdapterFactory, CallOptions, Error, ErrorKind, EventKind, EventStream, Lease, Prompt, ProviderAdapter,
    ProviderConfig, ProviderManager, ReasoningEngine, Result, async_trait,
};
use art_manager::{Manager, Provider};
use futures_util::StreamExt;
use tokio::{task::JoinHandle, time::sleep};

mockall::mock! {
    pub Adapter {}
    #[async_trait]
    impl ProviderAdapter for Adapter {
        async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream>;
        fn has_native_tools(&self) -> bool;
        async fn shutdown(&self) -> Result<()>;
    }
}

mockall::mock! {
    pub Engine {}
    #[async_trait]
    impl ReasoningEngine for Engine {
        async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream>;
    }
}

mockall::mock! {
    pub Manager {}
    #[async_trait]
    impl ProviderManager for Manager {
        fn provider_names(&self) -> Vec<String>;
        async fn get_adapter(&self, config: &ProviderConfig) -> Result<Lease>;
        async fn shutdown(&self);
    }
}

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Building and shutting down each take a second. Models named `broken`, `panics` and `stubborn` fail at them.
#[derive(Clone, Default)]
pub(crate) struct Lifecycle(Arc<Mutex<Vec<String>>>);

struct Logged(Lifecycle, String);

impl Lifecycle {
    pub(crate) fn provider(&self, name: &str) -> Provider {
        Provider::new(name, self.clone())
    }

    /// What has happened since the last look.
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[async_trait]
impl AdapterFactory for Lifecycle {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        let model = config.model_id();
        self.0.lock().unwrap().push(format!("build {model}"));
        sleep(SECOND).await;
        match model {
            "broken" => Err(Error::new(ErrorKind::NotFound, "no such weights")),
            "panics" => panic!("a bug in the factory"),
            _ => Ok(Arc::new(Logged(self.clone(), model.into()))),
        }
    }
}

#[async_trait]
impl ProviderAdapter for Logged {
    async fn call(&self, _: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Ok(EventStream::from_events(options, [EventKind::text(&self.1)]))
    }

    async fn shutdown(&self) -> Result<()> {
        sleep(SECOND).await;
        self.0.0.lock().unwrap().push(format!("end {}", self.1));
        if self.1 == "stubborn" { Err(Error::new(ErrorKind::Server, "will not unload")) } else { Ok(()) }
    }
}

pub(crate) fn model(name: &str) -> ProviderConfig {
    name.parse().unwrap()
}

pub(crate) fn options(name: &str) -> CallOptions {
    CallOptions::new("thread", model(name))
}

pub(crate) async fn lease(manager: &Manager, name: &str) -> Result<Lease> {
    manager.get_adapter(&model(name)).await
}

/// Starts a request, and lets it get as far as it can without time passing.
pub(crate) async fn request(manager: &Manager, name: &'static str) -> JoinHandle<Result<Lease>> {
    let manager = manager.clone();
    let request = tokio::spawn(async move { lease(&manager, name).await });
    sleep(Duration::from_millis(1)).await;
    request
}

/// A mock engine that expects these models in this order, and answers each with the events, or else the error.
pub(crate) fn expecting(calls: impl IntoIterator<Item = (&'static str, Result<Vec<EventKind>>)>) -> MockEngine {
    let (mut engine, mut sequence) = (MockEngine::new(), mockall::Sequence::new());
    for (name, outcome) in calls {
        let call = engine.expect_call().once().in_sequence(&mut sequence);
        call.return_once(move |_, options| {
            assert_eq!(options.provider().to_string(), name);
            Ok(EventStream::from_events(options, outcome?))
        });
    }
    engine
}

pub(crate) fn failure(kind: ErrorKind) -> Error {
    Error::new(kind, format!("{kind} in the provider's words"))
}

pub(crate) fn says(text: &str) -> Result<Vec<EventKind>> {
    Ok(vec![EventKind::text(text)])
}

pub(crate) fn breaks_after(text: &str) -> Result<Vec<EventKind>> {
    Ok(vec![EventKind::text(text), EventKind::Error(failure(ErrorKind::Truncated))])
}

pub(crate) async fn ask(engine: &impl ReasoningEngine, name: &str) -> Result<art_core::Reply> {
    engine.call(&"hi".into(), &options(name)).await?.reply().await
}

/// A word for each event of a call.
pub(crate) async fn outline(engine: &impl ReasoningEngine, name: &str) -> Vec<String> {
    let word = |event| match event {
        EventKind::Token(token) => token.into_text(),
        EventKind::Notice(notice) => format!("{:?}", notice.kind),
        EventKind::Metadata(metadata) => format!("by {}", metadata.served_by.unwrap_or_default()),
        EventKind::Error(error) => error.kind().to_string(),
        other => format!("{other:?}"),
    };
    engine.call(&"hi".into(), &options(name)).await.unwrap().into_kinds().map(word).collect().await
}
