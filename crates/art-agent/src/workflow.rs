//! A durable function as a whole run.

use std::sync::Arc;

use art_core::{
    CallOptions, Error, ErrorKind, EventStream, Prompt, ProviderConfig, ReasoningEngine, Result, Steps, async_trait,
};
use futures_util::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Agent, AgentBuilder};

pub(crate) type WorkflowFunction = dyn Fn(String, Steps) -> BoxFuture<'static, Result<Value>> + Send + Sync;

impl Agent {
    /// An agent whose runs are calls of `function`, which does its work through [`Steps`].
    ///
    /// The run's message is the input: JSON, or plain text for a `String`. The output becomes the answer in the same way.
    ///
    /// ```
    /// use art_agent::Agent;
    /// use art_core::Steps;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> art_core::Result<()> {
    /// let publish = Agent::workflow("publish", |title: String, cx: Steps| async move {
    ///     Ok(if cx.ask("sign-off", format!("Publish {title}?")).await?.approved { "published" } else { "dropped" })
    /// })
    /// .build();
    ///
    /// let waiting = publish.run("The report").thread("t").await?;
    /// let done = publish.resume("t").decision(&waiting.suspensions[0].id, art_agent::Decision::approve()).await?;
    /// assert_eq!(done.answer(), Some("published"));
    /// # Ok(())
    /// # }
    /// ```
    pub fn workflow<I, O, F>(
        name: impl Into<String>,
        function: impl Fn(I, Steps) -> F + Send + Sync + 'static,
    ) -> AgentBuilder
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let function = Arc::new(function);
        let erased = move |text: String, steps| -> BoxFuture<'static, Result<Value>> {
            let function = function.clone();
            Box::pin(async move {
                let work = function(read_input(text)?, steps);
                serde_json::to_value(work.await?).map_err(|error| {
                    Error::new(ErrorKind::InvalidOutput, format!("the workflow's output cannot be stored: {error}"))
                })
            })
        };
        let mut builder = Agent::builder(NoModel, ProviderConfig::new("none", "workflow")).name(name);
        builder.0.function = Some(Arc::new(erased));
        builder
    }
}

fn read_input<I: DeserializeOwned>(text: String) -> Result<I> {
    let json = if text.trim().is_empty() { "null" } else { &text };
    serde_json::from_str(json).or_else(|fault| {
        let unreadable = |_| {
            let wanted = std::any::type_name::<I>();
            let message = format!("the workflow's input cannot be read as JSON of the type `{wanted}`: {fault}");
            Error::new(ErrorKind::InvalidRequest, message)
        };
        serde_json::from_value(Value::String(text)).map_err(unreadable)
    })
}

struct NoModel;

#[async_trait]
impl ReasoningEngine for NoModel {
    async fn call(&self, _: &Prompt, _: &CallOptions) -> Result<EventStream> {
        Err(Error::new(ErrorKind::InvalidConfig, "a workflow calls models only through the agents that it runs"))
    }
}
