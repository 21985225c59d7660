//! Tool calling through text, for models and servers that have none of their own.

mod markup;
mod reply;
mod request;
mod scanner;

use std::{fmt, sync::Arc};

use art_core::{CallOptions, EventStream, Pricing, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait};

use self::{reply::Reading, request::Offer};

/// An adapter that gives any model tool calling.
///
/// It describes the tools in the system message, writes earlier calls and results as text, and turns
/// `<tool_call>[{"name": …, "arguments": …}]</tool_call>` in the reply into tool call events. That markup never reaches
/// the visible text. A [`Manager`](crate::Manager) adds this wrapper by itself; see
/// [`AdapterOptions::prompted_tools`](art_core::AdapterOptions::prompted_tools).
///
/// Markup that cannot be read becomes a call of `unreadable_tool_call`. Whatever result that call is given, the model
/// is told what to correct. A reply that is only an empty list of calls needs no tool, so the model is asked once
/// more, without tools.
#[derive(Clone)]
pub struct PromptedTools {
    inner: Arc<dyn ProviderAdapter>,
}

impl PromptedTools {
    /// Wraps `adapter`, which then sees neither tools nor tool messages.
    pub fn new(adapter: impl ProviderAdapter + 'static) -> Self {
        Self { inner: Arc::new(adapter) }
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ProviderAdapter for PromptedTools {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        if options.tools().is_empty() && !prompt.iter().any(request::is_tool_traffic) {
            return self.inner.call(prompt, options).await;
        }
        let offer = Offer::of(options)?;
        let (text_prompt, text_options) = request::as_text(prompt, options, &offer);
        let events = self.inner.call(&text_prompt, &text_options).await?;
        Ok(Reading::new(self.inner.clone(), prompt, options, offer, events).into_stream())
    }

    /// True, so that it is not wrapped a second time.
    fn has_native_tools(&self) -> bool {
        true
    }

    /// It may wrap any adapter.
    fn window_for(_: &ProviderConfig) -> Option<u64> {
        None
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn art_core::EmbeddingAdapter>> {
        Arc::<dyn ProviderAdapter>::embedder_for(config)
    }

    fn pricing_for(_: &ProviderConfig) -> Option<Pricing> {
        None
    }

    fn learned_window(&self) -> Option<u64> {
        self.inner.learned_window()
    }

    async fn shutdown(&self) -> Result<()> {
        self.inner.shutdown().await
    }
}

impl fmt::Debug for PromptedTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PromptedTools(..)")
    }
}
