//! The subject of a check, and the scripted far end behind it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use art_core::{
    AdapterFactory, CallContext, CallOptions, EventKind, EventStream, Prompt, ProviderAdapter, ProviderConfig,
    ReasoningEngine, Reply, ReplyBuilder, Result, async_trait,
};

use crate::{
    ScriptedModel, ScriptedReply,
    strict::{StrictProvider, WireFormat},
};

/// More attempts than any sensible retry policy makes.
const REPEATS: usize = 32;
const LONGEST_CALL: Duration = Duration::from_secs(600);

pub(super) struct Rig {
    pub(super) subject: Box<dyn ReasoningEngine>,
    pub(super) options: CallOptions,
    far_end: FarEnd,
}

enum FarEnd {
    Server(StrictProvider),
    Model(ScriptedModel),
}

/// A call as it reached the far end.
pub(super) struct Received {
    pub(super) model: String,
    /// The whole request, in some JSON form.
    pub(super) json: String,
}

pub(super) struct AsEngine(pub(super) Arc<dyn ProviderAdapter>);

#[async_trait]
impl ReasoningEngine for AsEngine {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        self.0.call(prompt, options).await
    }
}

impl Rig {
    pub(super) async fn over_http(
        format: impl WireFormat,
        config: ProviderConfig,
        factory: &dyn AdapterFactory,
    ) -> Result<Self> {
        let server = StrictProvider::start(format, Vec::<ScriptedReply>::new()).await?;
        let reachable = config.options().clone().with_base_url(server.base_url()).with_api_key(StrictProvider::API_KEY);
        let config = config.with_options(reachable);
        let subject = Box::new(AsEngine(factory.build(&config).await?));
        Ok(Self { subject, options: options(config), far_end: FarEnd::Server(server) })
    }

    pub(super) fn over_script<E: ReasoningEngine + 'static>(
        config: ProviderConfig,
        build: impl Fn(ScriptedModel) -> E,
    ) -> Self {
        let model = ScriptedModel::default();
        Self { subject: Box::new(build(model.clone())), options: options(config), far_end: FarEnd::Model(model) }
    }

    pub(super) fn streaming(self, stream: bool) -> Self {
        Self { options: self.options.with_stream(stream), ..self }
    }

    pub(super) fn script(&self, reply: impl Into<ScriptedReply>) {
        match &self.far_end {
            FarEnd::Server(server) => server.push(reply),
            FarEnd::Model(model) => model.push(reply),
        }
    }

    /// Scripts a failure that outlasts any retries.
    pub(super) fn script_lasting(&self, reply: &ScriptedReply) {
        for _ in 0..REPEATS {
            self.script(reply.clone());
        }
    }

    pub(super) fn server(&self) -> Option<&StrictProvider> {
        if let FarEnd::Server(server) = &self.far_end { Some(server) } else { None }
    }

    pub(super) fn received(&self) -> Vec<Received> {
        match &self.far_end {
            FarEnd::Server(server) => {
                let turns = server.turns().into_iter();
                turns.map(|turn| Received { json: turn.request.body.to_string(), model: turn.model }).collect()
            }
            FarEnd::Model(model) => {
                let read = |call: crate::SeenCall| Received {
                    model: call.options.provider().model_id().into(),
                    json: serde_json::json!([call.prompt, call.options.tools()]).to_string(),
                };
                model.calls().into_iter().map(read).collect()
            }
        }
    }

    pub(super) fn open_streams(&self) -> usize {
        match &self.far_end {
            FarEnd::Server(server) => server.open_streams(),
            FarEnd::Model(model) => model.open_streams(),
        }
    }

    pub(super) async fn ask(&self, prompt: impl Into<Prompt>) -> Result<Reply> {
        self.ask_with(&prompt.into(), &self.options).await
    }

    pub(super) async fn ask_with(&self, prompt: &Prompt, options: &CallOptions) -> Result<Reply> {
        let call = async { collect(self.subject.call(prompt, options).await?, options).await };
        tokio::time::timeout(LONGEST_CALL, call).await.expect("the call did not end")
    }
}

pub(super) fn options(config: ProviderConfig) -> CallOptions {
    CallOptions::new("conformance", config).with_session_id("session").with_call_context(CallContext::FINAL_SYNTHESIS)
}

/// Reads a stream to its end, and checks what holds for every stream.
pub(super) async fn collect(mut stream: EventStream, options: &CallOptions) -> Result<Reply> {
    let mut events = Vec::new();
    while let Some(event) = stream.next().await {
        assert_eq!(event.origin(), options.origin(), "an event does not carry the ids of its call");
        events.push(event.into_kind());
    }
    let first_end = events.iter().position(|event| *event == EventKind::End);
    assert_eq!(first_end.map(|at| at + 1), Some(events.len()), "the stream does not end with exactly one End");
    let mut reply = ReplyBuilder::new();
    events.iter().try_for_each(|event| reply.push(event.clone()))?;
    check_argument_deltas(&events, options);
    Ok(reply.finish())
}

/// `events` are those of a reply that succeeded.
fn check_argument_deltas(events: &[EventKind], options: &CallOptions) {
    let mut open = HashMap::new();
    for event in events {
        match event {
            EventKind::ArgumentsDelta(delta) => {
                assert!(options.argument_deltas(), "an ArgumentsDelta came that nobody asked for");
                let (name, text) = open.entry(&delta.id).or_insert((&delta.tool_name, String::new()));
                assert_eq!(*name, &delta.tool_name, "the deltas of one call name two tools");
                text.push_str(&delta.text);
            }
            EventKind::ToolCall(call) => {
                if let Some((name, text)) = open.remove(call.id()) {
                    assert_eq!((&**name, &*text), (call.name(), call.arguments()), "the deltas differ from their call");
                }
            }
            EventKind::Discard => open.clear(),
            _ => {}
        }
    }
    assert!(open.is_empty(), "no call with their id follows these deltas: {open:?}");
}
