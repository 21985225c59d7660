//! The command line, which beats the environment and the configuration file.

use std::{
    net::SocketAddr,
    num::{NonZeroU32, NonZeroU64, NonZeroUsize},
    path::PathBuf,
};

use art_core::{ProviderConfig, Result};
use art_runtime::Config;

pub(crate) const CONCURRENCY: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// Works the Redis queue at REDIS_URL: Savant's reasoning jobs, and whole agent runs.
#[derive(clap::Parser)]
#[command(name = "art-worker", version)]
pub(crate) struct Args {
    /// How many steps to do at once, and besides them how many whole runs [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// How long a silent worker keeps its jobs [default: 15]
    #[arg(long, value_name = "N")]
    lease_secs: Option<NonZeroU64>,
    /// How many workers may die with a job before it fails [default: 5]
    #[arg(long, value_name = "N")]
    max_attempts: Option<NonZeroU32>,
    /// How long the jobs in hand may go on after SIGTERM or SIGINT [default: 30]
    #[arg(long, value_name = "N")]
    drain_secs: Option<u64>,
    /// What every Redis key begins with [default: ART_QUEUE_PREFIX, else savant]
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// The model of a job that names none [default: ART_MODEL, the configuration, else ollama:phi3.5:latest]
    #[arg(short, long, value_name = "PROVIDER:MODEL")]
    model: Option<ProviderConfig>,
    /// A model to try when the one before fails; repeatable
    #[arg(long, value_name = "PROVIDER:MODEL")]
    fallback: Vec<ProviderConfig>,
    /// Further attempts after a model's transient failure [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The longest silence of a model, also before the first byte
    #[arg(long, value_name = "SECS")]
    idle_timeout: Option<NonZeroU64>,
    /// The built-in tools of whole runs [default: calculator]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Approve every tool call. Without it, a call that needs approval suspends its run
    #[arg(short, long)]
    yes: bool,
    /// Allow callbacks to this HOST, HOST:PORT or *.DOMAIN alone; repeatable [default: any]
    #[arg(long, value_name = "HOST")]
    callback_host: Option<Vec<String>>,
    /// Serve /healthz and /metrics here. An address other than loopback needs ART_HUB_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT")]
    pub(crate) metrics_listen: Option<SocketAddr>,
    /// The configuration file [default: ART_CONFIG, else art.toml in ART_HOME]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Args {
    pub(crate) fn config(&self) -> Result<Config> {
        let mut config = Config::load(self.config.as_deref())?;
        config.model = self.model.clone().or(config.model);
        config.retries = self.retries.or(config.retries);
        if !self.fallback.is_empty() {
            config.fallback.clone_from(&self.fallback);
        }
        // Whoever can queue a job can use these tools, so not even reading files is on by default.
        let tools = self.tools.clone().or(config.tools).unwrap_or_else(|| vec!["calculator".into()]);
        config.tools = Some(tools.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect());
        if let Some(seconds) = self.idle_timeout {
            for provider in art_runtime::Runtime::new(config.clone())?.providers() {
                let table = config.providers.get("gemini").filter(|_| provider.name == "google").cloned();
                let table = config.providers.entry(provider.name.clone()).or_insert(table.unwrap_or_default());
                table.idle_timeout_secs = Some(seconds);
            }
        }
        let queue = &mut config.queue;
        queue.concurrency = self.concurrency.or(queue.concurrency);
        queue.lease_secs = self.lease_secs.or(queue.lease_secs);
        queue.max_attempts = self.max_attempts.or(queue.max_attempts);
        queue.drain_secs = self.drain_secs.or(queue.drain_secs);
        queue.prefix = self.prefix.clone().or(queue.prefix.take());
        queue.callback_hosts = self.callback_host.clone().or(queue.callback_hosts.take());
        queue.approve_tools |= self.yes;
        Ok(config)
    }
}
