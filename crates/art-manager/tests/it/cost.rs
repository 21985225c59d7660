//! Each attempt at the price of its own model.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use art_core::{
    AdapterFactory, CallOptions, Error, ErrorKind, Metadata, Pricing, ProviderAdapter, ProviderConfig, ReasoningEngine,
    ReplyBuilder, Result, Usage, async_trait,
};
use art_manager::{Engine, Fallback, Manager, Provider, Retry};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::{Value, json};

/// A model's name is its dollars for a thousand tokens.
#[derive(Clone)]
struct Shop {
    model: ScriptedModel,
    lookups: Arc<AtomicUsize>,
}

#[async_trait]
impl AdapterFactory for Shop {
    async fn build(&self, _: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        Ok(Arc::new(self.model.clone()))
    }

    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        self.lookups.fetch_add(1, SeqCst);
        config.model_id().parse().ok().map(|usd: f64| Pricing::per_million(usd * 1e3, usd * 1e3))
    }
}

/// The cost of one call that is retried once on each of two models.
async fn cost(models: [&str; 2], script: impl IntoIterator<Item = ScriptedReply>) -> Value {
    let shop = Shop { model: ScriptedModel::new(script), lookups: Arc::default() };
    let engine = Engine::new(Manager::builder().provider(Provider::new("shop", shop.clone())).build());
    let [first, second] = models.map(|name| ProviderConfig::new("shop", name));
    let engine = Fallback::new(Retry::new(engine).with_retries(1), [second]);
    let mut events = engine.call(&"Hi".into(), &CallOptions::new("t", first)).await.unwrap();
    let mut reply = ReplyBuilder::new();
    while let Some(event) = events.next().await {
        drop(reply.push(event.into_kind()));
    }
    assert!(shop.lookups.load(SeqCst) <= 2 && shop.model.remaining() == 0);
    json!(reply.finish().metadata.usage.cost)
}

fn whole() -> ScriptedReply {
    ScriptedReply::text("whole").with_usage(Usage::new(900, 100))
}

fn refused() -> ScriptedReply {
    ScriptedReply::error(Error::new(ErrorKind::Overloaded, "busy"))
}

fn cut() -> ScriptedReply {
    ScriptedReply::text("half").then_cut()
}

fn charged() -> ScriptedReply {
    ScriptedReply::text("half").with_event(Metadata::new().with_usage(Usage::new(900, 100))).then_cut()
}

#[tokio::test(start_paused = true)]
async fn a_calls_cost_is_that_of_all_its_attempts() {
    assert_eq!(cost(["1", "10"], [whole()]).await, json!({"usd": 1.0}));
    assert_eq!(cost(["1", "10"], [refused(), refused(), whole()]).await, json!({"usd": 10.0}));
    assert_eq!(cost(["1", "10"], [charged(), charged(), charged(), whole()]).await, json!({"usd": 22.0}));
    assert_eq!(cost(["1", "10"], [charged(), refused(), refused(), refused()]).await, json!({"usd": 1.0}));
    assert_eq!(cost(["1", "10"], [charged(), charged(), charged(), charged()]).await, json!({"usd": 22.0}));
    assert_eq!(cost(["0", "10"], [cut(), cut(), whole()]).await, json!({"usd": 10.0}));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_of_unknown_cost_is_owned_up_to() {
    let unreported = json!({"at_least_usd": 10.0, "unreported_calls": 2});
    assert_eq!(cost(["1", "10"], [cut(), cut(), whole()]).await, unreported);
    let unpriced = json!({"at_least_usd": 1.0, "has_unpriced_calls": true});
    assert_eq!(cost(["1", "new"], [charged(), refused(), whole()]).await, unpriced);
    assert_eq!(cost(["new", "1"], [cut(), refused(), whole()]).await, unpriced);
    assert_eq!(cost(["1", "new"], [refused(), refused(), whole()]).await, Value::Null);
}
