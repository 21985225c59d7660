//! What every provider is asked. Each case checks the shape of the answer, and returns what was read from it.
//!
//! `cargo xtask record` runs the tests here, one at a time, and keeps their traffic.

use std::{env, time::Duration};

use art_core::{
    AdapterOptions, CallOptions, Effort, ErrorKind, FinishReason, Message, ModelParams, Prompt, ProviderConfig,
    Reasoning, Reply, Result, Schema, ToolResult, ToolSpec,
};
use art_runtime::{Config, Runtime};
use serde_json::{Value, json};

/// A busy CPU reads a prompt slowly.
const PATIENCE: Duration = Duration::from_secs(1800);
/// The window of the local servers' models, which is also taken for any model that ART does not know.
const SMALL_WINDOW: u64 = 4096;

macro_rules! cases {
    ($($case:ident),*) => {
        impl Asker {
            pub(super) async fn ask(&self, case: &str) -> Value {
                match case {
                    $(stringify!($case) => self.$case().await,)*
                    _ => panic!("there is no case `{case}`"),
                }
            }
        }
        $(
            #[tokio::test]
            #[ignore = "needs a provider; run `cargo xtask record`"]
            async fn $case() {
                println!("{:#}", Asker::from_env().$case().await);
            }
        )*
    };
}

cases!(parallel_calls, reasoning, typed_output, overflow, cut_reply, embeddings);

pub(super) struct Asker {
    runtime: Runtime,
    model: ProviderConfig,
}

impl Asker {
    pub(super) fn new(model: &str, base_url: &str, key: Option<&str>) -> Self {
        let model: ProviderConfig = model.parse().unwrap();
        let mut options = AdapterOptions::new().with_base_url(base_url).with_api_key(key.unwrap_or("unchecked-key"));
        options = options.with_idle_timeout(PATIENCE).with_output_timeout(PATIENCE);
        if model.provider_name() == "ollama" {
            options = options.with_setting("num_ctx", SMALL_WINDOW);
        }
        let config = Config::parse("retries = 0", None::<(&str, &str)>).unwrap();
        // To record an adapter of your own, add `.provider("acme", AcmeAdapter::new)` here.
        let runtime = Runtime::builder(config).max_parallel(1).build().unwrap();
        Self { runtime, model: model.with_options(options) }
    }

    fn from_env() -> Self {
        let variable = |name| env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `cargo xtask record`"));
        let key = env::var("ART_RECORD_KEY").ok();
        Self::new(&variable("ART_RECORD_MODEL"), &variable("ART_RECORD_URL"), key.as_deref())
    }

    async fn parallel_calls(&self) -> Value {
        let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
        let weather = ToolSpec::new("weather", "Today's weather in one city.", parameters);
        let options = self.options(params()).with_tools([weather].into_iter().collect());
        let mut prompt = Prompt::from("Get the weather in Oslo and the weather in Lima. Make both calls at once.");
        let calls = self.reply(&prompt, &options).await.unwrap();
        assert_eq!(calls.message.tool_calls().count(), 2, "{calls:#?}");
        assert_eq!(calls.metadata.finish, Some(FinishReason::ToolCalls));

        prompt.push(calls.message.clone());
        for call in calls.message.tool_calls() {
            let city = &call.parse_arguments().unwrap()["city"];
            prompt.push(Message::tool(ToolResult::new(call.reference(), format!("It is sunny in {city}."))));
        }
        let answer = self.reply(&prompt, &options).await.unwrap();
        assert!(answer.text().to_lowercase().contains("sunny"), "{answer:#?}");
        json!([summary(&calls), summary(&answer)])
    }

    async fn reasoning(&self) -> Value {
        let params = ModelParams::new().with_seed(1).with_reasoning(Reasoning::Effort(Effort::Low));
        let reply = self.reply(&"How many wheels do three cars have?".into(), &self.options(params)).await.unwrap();
        assert!(!reply.message.reasoning().is_empty() && !reply.text().is_empty(), "{reply:#?}");
        assert!(!reply.text().contains("think>"), "{reply:#?}");
        summary(&reply)
    }

    async fn typed_output(&self) -> Value {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        struct Person {
            name: String,
            age: u32,
        }
        let options = self.options(params()).with_output_schema(Schema::of::<Person>());
        let question = "Mira is 34 years old. Give her name and age as JSON, and nothing else.";
        let reply = self.reply(&question.into(), &options).await.unwrap();
        // Ollama does not enforce the schema on Anthropic's wire, and the model then writes a code fence.
        let text = reply.text();
        let json = text.trim_start_matches("```json").trim_end_matches("```");
        let person: Person = serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {reply:#?}"));
        assert_eq!((person.name.as_str(), person.age), ("Mira", 34));
        summary(&reply)
    }

    async fn overflow(&self) -> Value {
        let window = self.runtime.engine().context_window(&self.model).unwrap_or(SMALL_WINDOW);
        let prompt = Prompt::from("a ".repeat(window as usize * 3 / 2).as_str());
        let error = self.reply(&prompt, &self.options(params())).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextOverflow, "{error}");
        json!({"error": error.kind()})
    }

    async fn cut_reply(&self) -> Value {
        let options = self.options(params().with_max_tokens(16));
        let reply = self.reply(&"Tell me a long story about a lighthouse.".into(), &options).await.unwrap();
        assert_eq!(reply.metadata.finish, Some(FinishReason::Length), "{reply:#?}");
        summary(&reply)
    }

    async fn embeddings(&self) -> Value {
        let texts = ["A cat sleeps on the sofa.", "The kitten naps on a couch.", "Interest rates rose in March."];
        let embedded = self.runtime.embedder(self.model.clone()).unwrap().embed_documents(&texts).await.unwrap();
        let [cat, kitten, rates] = &embedded.vectors[..] else { panic!("{embedded:?}") };
        assert!(cosine(cat, kitten) > cosine(cat, rates), "the vectors are out of order");
        json!({"dimensions": cat.len(), "usage": embedded.usage})
    }

    fn options(&self, params: ModelParams) -> CallOptions {
        CallOptions::new("thread", self.model.clone()).with_stream(true).with_params(params)
    }

    async fn reply(&self, prompt: &Prompt, options: &CallOptions) -> Result<Reply> {
        self.runtime.engine().call(prompt, options).await?.reply().await
    }
}

fn params() -> ModelParams {
    ModelParams::new().with_temperature(0.0).with_max_tokens(1000)
}

fn cosine(one: &[f32], other: &[f32]) -> f32 {
    let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f32>();
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt()
}

fn summary(reply: &Reply) -> Value {
    let calls: Vec<_> =
        reply.message.tool_calls().map(|call| format!("{} {}", call.name(), call.arguments())).collect();
    let usage = &reply.metadata.usage;
    json!({
        "reasoning": reply.message.reasoning(),
        "text": reply.text(),
        "calls": calls,
        "finish": reply.metadata.finish,
        "tokens": [usage.input_tokens, usage.output_tokens],
    })
}
