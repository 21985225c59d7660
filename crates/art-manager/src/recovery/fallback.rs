//! Asking the next model.

use std::{fmt, sync::Arc, time::Duration};

use art_core::{
    CallOptions, Error, ErrorKind, EventKind, EventStream, Metadata, Notice, NoticeKind, Pricing, Prompt,
    ProviderConfig, ReasoningEngine, Result, async_trait,
};

use super::{
    cool_down::CoolDown,
    relay::{Attempt, Policy, Relay},
};

/// An engine that asks other models, in order, when the one that a call names fails. Clones share their cool-downs.
///
/// Each change of model is announced by a [`Notice`], after a [`Discard`](EventKind::Discard) if the reply had begun,
/// and [`Metadata::served_by`] names the one that answered. Put it around a [`Retry`](crate::Retry), so that each model
/// gets its retries before the next is asked.
///
/// If all fail, the error is the last model's, and its message also holds the others'. A context overflow takes
/// precedence, since the caller can cure it.
#[derive(Clone)]
pub struct Fallback {
    engine: Arc<dyn ReasoningEngine>,
    chain: Arc<Chain>,
}

#[derive(Debug)]
struct Chain {
    models: Vec<ProviderConfig>,
    cool_down: CoolDown,
}

impl Fallback {
    /// Falls back to `models`. With none, calls pass straight through.
    pub fn new(engine: impl ReasoningEngine + 'static, models: impl IntoIterator<Item = ProviderConfig>) -> Self {
        let chain =
            Chain { models: models.into_iter().collect(), cool_down: CoolDown::new(3, Duration::from_secs(30)) };
        Self { engine: Arc::new(engine), chain: Arc::new(chain) }
    }

    /// Skips a model for `period` (30 seconds) once it has failed `failures` (3) calls in a row. The last choice that a
    /// call has is never skipped. A zero period turns this off.
    pub fn with_cool_down(self, failures: u32, period: Duration) -> Self {
        let chain = Chain { models: self.chain.models.clone(), cool_down: CoolDown::new(failures, period) };
        Self { chain: Arc::new(chain), ..self }
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ReasoningEngine for Fallback {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        if self.chain.models.is_empty() {
            return self.engine.call(prompt, options).await;
        }
        let asked = options.provider();
        let mut fallbacks =
            Fallbacks { chain: self.chain.clone(), asked: asked.clone(), next: 0, failures: Vec::new() };
        let instead = if self.chain.cool_down.is_cooling(asked) { fallbacks.advance() } else { None };
        let mut relay = Relay::new(&self.engine, prompt, options, fallbacks);
        if let Some((model, next)) = instead {
            let message = format!("{asked} keeps failing and is skipped for now; {next}");
            relay.redirect(model, Notice::new(NoticeKind::Fallback, message));
        }
        relay.start().await
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        self.engine.context_window(model)
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        self.engine.pricing(model)
    }
}

impl fmt::Debug for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fallback").field("models", &self.chain.models).finish_non_exhaustive()
    }
}

/// One call's way down the chain.
struct Fallbacks {
    chain: Arc<Chain>,
    asked: ProviderConfig,
    /// The first place in the chain that has been neither asked nor skipped.
    next: usize,
    failures: Vec<(ProviderConfig, Error)>,
}

impl Fallbacks {
    /// The next model to ask, and words that say so.
    fn advance(&mut self) -> Option<(ProviderConfig, String)> {
        let rest = self.chain.models.iter().enumerate().skip(self.next);
        let choices: Vec<_> = rest.filter(|(_, model)| self.may_help(model)).collect();
        let healthy = choices.iter().position(|(_, model)| !self.chain.cool_down.is_cooling(model));
        let chosen = healthy.or(choices.len().checked_sub(1))?;
        let skipped = choices[..chosen].iter().map(|(_, model)| format!("skipping {model}, which keeps failing; "));
        let (index, model) = choices[chosen];
        self.next = index + 1;
        Some((model.clone(), format!("{}asking {model}", skipped.collect::<String>())))
    }

    fn may_help(&self, model: &ProviderConfig) -> bool {
        let fails_alike = |(failed, error): &(ProviderConfig, Error)| {
            failed == model || (error.kind() == ErrorKind::ContextOverflow && has_same_window(failed, model))
        };
        *model != self.asked && !self.failures.iter().any(fails_alike)
    }

    fn final_error(&self, last: Error) -> Error {
        if self.failures.len() < 2 {
            return last;
        }
        let overflow = self.failures.iter().rfind(|(_, error)| error.kind() == ErrorKind::ContextOverflow);
        let Some((model, error)) = overflow.or(self.failures.last()) else { return last };
        let others = self.failures.iter().filter(|(other, _)| other != model);
        let others: String = others.map(|(other, error)| format!("; {other} failed too: {error}")).collect();
        error.clone().map_message(|words| format!("{model} failed: {words}{others}"))
    }
}

impl Policy for Fallbacks {
    fn after_failure(&mut self, model: &ProviderConfig, error: Error) -> Result<Attempt> {
        if matches!(error.kind(), ErrorKind::ManagerShutDown | ErrorKind::Diverged) {
            return Err(error);
        }
        self.chain.cool_down.failed(model, &error);
        self.failures.push((model.clone(), error.clone()));
        let Some((next_model, next)) = self.advance() else { return Err(self.final_error(error)) };
        let notice = Notice::new(NoticeKind::Fallback, format!("{model} failed ({}): {error}; {next}", error.kind()));
        Ok(Attempt { model: next_model, wait: Duration::ZERO, notice })
    }

    fn after_success(&mut self, model: &ProviderConfig) -> Option<EventKind> {
        self.chain.cool_down.succeeded(model);
        (*model != self.asked).then(|| {
            let mut metadata = Metadata::new();
            metadata.served_by = Some(model.to_string());
            metadata.into()
        })
    }
}

/// Another key or timeout leaves the context window as it is; another server or setting may not.
fn has_same_window(a: &ProviderConfig, b: &ProviderConfig) -> bool {
    (a.provider_name(), a.model_id()) == (b.provider_name(), b.model_id())
        && (&a.options().base_url, &a.options().settings) == (&b.options().base_url, &b.options().settings)
}
