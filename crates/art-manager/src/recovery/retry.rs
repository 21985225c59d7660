//! Asking the same model again.

use std::{fmt, sync::Arc, time::Duration};

use art_core::{
    CallOptions, Error, ErrorKind, EventStream, Notice, NoticeKind, Pricing, Prompt, ProviderConfig, ReasoningEngine,
    Result, async_trait,
};
use backon::{BackoffBuilder, ExponentialBuilder};

use super::relay::{Attempt, Policy, Relay};

/// An engine that sends a call again after a [transient](Error::is_transient) failure. Cheap to clone.
///
/// Each retry is announced by a [`Notice`], after a [`Discard`](art_core::EventKind::Discard) if the reply had begun.
/// No lease is held during a wait. A prompt that overflowed the context window is never sent again.
#[derive(Clone)]
pub struct Retry {
    engine: Arc<dyn ReasoningEngine>,
    settings: Arc<Settings>,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) retries: u32,
    first_wait: Duration,
    longest_wait: Duration,
    max_retry_after: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retries: 2,
            first_wait: Duration::from_secs(1),
            longest_wait: Duration::from_secs(30),
            max_retry_after: Duration::from_secs(120),
        }
    }
}

impl Retry {
    /// Retries the calls of `engine` twice.
    pub fn new(engine: impl ReasoningEngine + 'static) -> Self {
        Self { engine: Arc::new(engine), settings: Arc::default() }
    }

    /// Sets how many attempts may follow the first, unless a call [says otherwise](CallOptions::with_retries).
    pub fn with_retries(mut self, retries: u32) -> Self {
        Arc::make_mut(&mut self.settings).retries = retries;
        self
    }

    /// Sets the wait, which doubles from `first` (1 second) up to `longest` (30 seconds). Each real wait is a random
    /// 50 to 100% of that, or what the provider asks for if that is longer.
    pub fn with_backoff(mut self, first: Duration, longest: Duration) -> Self {
        let settings = Arc::make_mut(&mut self.settings);
        settings.first_wait = first;
        settings.longest_wait = longest;
        self
    }

    /// Sets the longest wait that a provider may ask for; past it the call fails at once. The default is 120 seconds.
    pub fn with_max_retry_after(mut self, ceiling: Duration) -> Self {
        Arc::make_mut(&mut self.settings).max_retry_after = ceiling;
        self
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ReasoningEngine for Retry {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let retries = options.retries().unwrap_or(self.settings.retries);
        if retries == 0 {
            return self.engine.call(prompt, options).await;
        }
        let policy = Retries { settings: self.settings.clone(), retries, used: 0 };
        Relay::new(&self.engine, prompt, options, policy).start().await
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        self.engine.context_window(model)
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        self.engine.pricing(model)
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("settings", &self.settings).finish_non_exhaustive()
    }
}

/// The same rules for work that has no event stream. Its retries are announced in the log.
pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(
    settings: &Arc<Settings>,
    model: &ProviderConfig,
    attempt: impl Fn() -> F,
) -> Result<T> {
    let mut policy = Retries { settings: settings.clone(), retries: settings.retries, used: 0 };
    loop {
        let next = match attempt().await {
            Err(error) if policy.retries > 0 => policy.after_failure(model, error)?,
            outcome => return outcome,
        };
        tracing::warn!("{}", next.notice.message);
        tokio::time::sleep(next.wait).await;
    }
}

struct Retries {
    settings: Arc<Settings>,
    retries: u32,
    used: u32,
}

impl Retries {
    fn backoff(&self) -> Duration {
        let Settings { first_wait, longest_wait, .. } = *self.settings;
        // backon's jitter adds up to as much again after its cap, hence the halves.
        let halves = ExponentialBuilder::new().with_min_delay(first_wait / 2).with_max_delay(longest_wait / 2);
        halves.with_jitter().without_max_times().build().nth(self.used as usize).unwrap_or(longest_wait)
    }
}

impl Policy for Retries {
    fn after_failure(&mut self, model: &ProviderConfig, error: Error) -> Result<Attempt> {
        let (retries, max_retry_after) = (self.retries, self.settings.max_retry_after);
        if !error.is_transient() || error.kind() == ErrorKind::ContextOverflow {
            return Err(error);
        }
        if self.used == retries {
            return Err(error.map_message(|words| format!("{words} (tried {} times)", u64::from(retries) + 1)));
        }
        let asked = error.retry_after().unwrap_or_default();
        if asked > max_retry_after {
            let why = format!("the provider asks for a wait of {asked:?}, and the limit is {max_retry_after:?}");
            return Err(error.map_message(|words| format!("{words} (not retried: {why})")));
        }
        let wait = self.backoff().max(asked);
        self.used += 1;
        let next = format!("retry {} of {retries} in {:.1} s", self.used, wait.as_secs_f64());
        let notice = Notice::new(NoticeKind::Retry, format!("{model} failed ({}): {error}; {next}", error.kind()));
        Ok(Attempt { model: model.clone(), wait, notice })
    }
}
