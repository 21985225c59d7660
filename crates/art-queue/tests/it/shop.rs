//! A fleet whose whole runs have one tool with a side effect.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use art_agent::{Filter, Threads};
use art_core::{
    Role, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
    journal::{Journal, ThreadStatus},
};
use art_queue::{Job, WorkerBuilder};
use art_store_redis::RedisJournal;
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::ToolRegistry;
use serde_json::{Value, json};

use crate::fleet::{Fleet, KEY, LEASE};

#[derive(Clone)]
struct Pay {
    spec: ToolSpec,
    payments: Arc<AtomicUsize>,
}

#[async_trait]
impl Tool for Pay {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, _: Value, _: &ToolContext) -> ToolOutput {
        self.payments.fetch_add(1, SeqCst);
        ToolOutput::text("paid")
    }
}

pub(crate) struct Shop {
    pub(crate) fleet: Fleet,
    pay: Pay,
}

impl Shop {
    pub(crate) fn new(declare: fn(ToolSpec) -> ToolSpec) -> Self {
        let spec = declare(ToolSpec::new("pay", "Pays the bill.", json!({"type": "object"})));
        Self { fleet: Fleet::new(), pay: Pay { spec, payments: Arc::default() } }
    }

    pub(crate) fn journal(&self) -> RedisJournal {
        RedisJournal::new(&self.fleet.redis.url()).unwrap().with_claim_ttl(LEASE)
    }

    pub(crate) fn tools(&self) -> ToolRegistry {
        ToolRegistry::new().with(self.pay.clone()).unwrap()
    }

    pub(crate) fn worker(&self, id: &str, model: &ScriptedModel) -> WorkerBuilder {
        self.fleet.worker(id, model).journal(self.journal()).tools(self.tools(), ToolContext::new())
    }

    pub(crate) async fn submit(&self) -> String {
        self.fleet.queue.submit(&Job::run("Pay the bill.").with_api_key(KEY)).await.unwrap()
    }

    pub(crate) async fn submit_to(&self, thread: &str, message: &str) -> String {
        self.fleet.queue.submit(&Job::run(message).with_thread(thread)).await.unwrap()
    }

    pub(crate) async fn status_of(&self, thread: &str) -> ThreadStatus {
        self.journal().summary(&thread.into()).await.unwrap().unwrap().status
    }

    /// Each user message of a thread.
    pub(crate) async fn questions(&self, thread: &str) -> Vec<String> {
        let history = Threads::new(self.journal()).get(thread).history(Filter::only([Role::User])).await.unwrap();
        history.into_iter().map(|message| message.text).collect()
    }

    pub(crate) fn payments(&self) -> usize {
        self.pay.payments.load(SeqCst)
    }
}

pub(crate) fn pays_then(next: ScriptedReply) -> ScriptedModel {
    ScriptedModel::new([ScriptedReply::tool_call("pay", json!({})), next])
}

/// A model that does as the last message says: `pay`, `stall`, or else repeat it.
pub(crate) fn obedient() -> ScriptedModel {
    ScriptedModel::from_fn(|prompt, _| match &*prompt.last().unwrap().text() {
        _ if prompt.last().unwrap().role() == Role::Tool => ScriptedReply::text("Done."),
        "pay" => ScriptedReply::tool_call("pay", json!({})),
        "stall" => ScriptedReply::stall(),
        text => ScriptedReply::text(text),
    })
}

pub(crate) fn saying(text: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |_, _| ScriptedReply::text(text))
}
