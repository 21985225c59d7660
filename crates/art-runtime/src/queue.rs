//! The Redis queue: its client, its journal and its worker.

use std::{path::Path, sync::Arc, time::Duration};

use art_agent::{AgentBuilder, Credentials, RunSettings};
use art_core::{AdapterOptions, Approval, ProviderConfig, Result, Secret, ToolContext};
use art_queue::{Client, Worker, WorkerBuilder};
use art_store_redis::RedisJournal;

use crate::{Config, Runtime, Toolbox, invalid, toolbox::builtin_names};

const REDIS_URL: &str = "redis://localhost:6379/0";

impl Config {
    /// A client of the configured queue. It connects on first use.
    pub fn queue_client(&self) -> Result<Client> {
        Ok(Client::new(self.redis())?.with_prefix(self.prefix()))
    }

    /// The journal that the queue's workers share. It connects on first use.
    pub fn queue_journal(&self) -> Result<RedisJournal> {
        let mut journal = RedisJournal::new(self.redis())?.with_prefix(self.prefix());
        if let Some(lease) = seconds(self.queue.lease_secs) {
            journal = journal.with_claim_ttl(lease);
        }
        if let Some(retention) = seconds(self.queue.retention_secs) {
            journal = journal.with_retention(retention);
        }
        Ok(journal)
    }

    fn queue_policy(&self, directory: &Path) -> ToolContext {
        let approver = if self.queue.approve_tools { Approval::AllowOnce } else { Approval::Suspend };
        ToolContext::new().with_working_directory(directory).with_approver(approver)
    }

    fn queue_credentials(&self) -> impl Credentials + Clone + 'static {
        let config = Arc::new(self.clone());
        move |name: &str, model: &ProviderConfig| config.key_of(name, model.provider_name())
    }

    fn key_of(&self, credential: &str, provider: &str) -> Result<AdapterOptions> {
        let variable = self.queue.credentials.get(credential).and_then(|variables| variables.get(provider));
        let missing = || invalid(format!("this worker's [queue.credentials] give it no variable for {provider}"));
        let variable = variable.ok_or_else(missing)?;
        let key =
            self.variable(variable).ok_or_else(|| invalid("its variable is not set on this worker".to_owned()))?;
        Ok(AdapterOptions::new().with_api_key(key))
    }

    fn redis(&self) -> &str {
        self.redis_url.as_ref().map_or(REDIS_URL, Secret::expose)
    }

    fn prefix(&self) -> &str {
        self.queue.prefix.as_deref().unwrap_or("savant")
    }

    fn savant_hub(&self) -> String {
        let host = self.variable("SAVANT_HUB_HOST").unwrap_or("127.0.0.1");
        let host = if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host.into() };
        let port = self.variable("SAVANT_HUB_PORT").unwrap_or("9999");
        self.variable("SAVANT_HUB_URL").map_or_else(|| format!("http://{host}:{port}"), String::from)
    }

    fn result_ttl(&self) -> Result<Option<Duration>> {
        let Some(text) = self.variable("REASONING_RESULT_TTL") else { return Ok(seconds(self.queue.result_ttl_secs)) };
        let unreadable = |_| invalid(format!("REASONING_RESULT_TTL must be a number of seconds above 0, not `{text}`"));
        Ok(seconds(Some(text.parse().map_err(unreadable)?)))
    }
}

impl Runtime {
    /// A [`worker`](Self::worker) that also has the configured [`team`](Self::team), and the toolbox of both.
    pub async fn team_worker(&self, directory: &Path) -> Result<(WorkerBuilder, Toolbox)> {
        let config = self.config();
        let policy = config.queue_policy(directory);
        let credentials = config.queue_credentials();
        let for_queue = |mut settings: RunSettings| {
            settings.suspension_timeout = seconds(config.queue.suspension_timeout_secs);
            settings.with_stream(true)
        };
        let finish = |_: &str, agent: AgentBuilder| {
            agent.tool_context(policy.clone()).credentials(credentials.clone()).settings(for_queue)
        };
        let (agents, toolbox) = self.members(None, directory, finish).await?;
        let of_unnamed_runs = toolbox.selection(&builtin_names(config), None);
        let mut worker = self.worker(&toolbox, directory)?.tools(of_unnamed_runs, policy);
        for agent in agents {
            worker = worker.agent(agent);
        }
        Ok((worker, toolbox))
    }

    /// A worker of the configured queue, with this runtime's providers and Savant's variables.
    /// Its whole runs have the tools of `toolbox`, which work in `directory`.
    pub fn worker(&self, toolbox: &Toolbox, directory: &Path) -> Result<WorkerBuilder> {
        let config = self.config();
        let queue = &self.config().queue;
        let mut worker = Worker::builder(config.queue_client()?, self.engine())
            .journal(config.queue_journal()?)
            .tools(toolbox.registry().clone(), config.queue_policy(directory))
            .credentials(config.queue_credentials())
            .trace_content(self.traces_content())
            .savant_hub(config.savant_hub());
        for provider in self.manager().stats() {
            worker = worker.provider(&provider.name, provider.max_parallel);
        }
        if let Some(model) = &config.model {
            self.provider(model.provider_name())?;
            worker = worker.default_model(model.clone());
        }
        let runtime = self.clone();
        let suspension_timeout = seconds(queue.suspension_timeout_secs);
        worker = worker.run_settings(move |model| {
            let mut settings = runtime.settings(model);
            settings.suspension_timeout = suspension_timeout;
            settings
        });
        with_limits(worker, config)
    }
}

/// Sets the limits that the configuration gives, and leaves the worker's defaults for the others.
fn with_limits(mut worker: WorkerBuilder, config: &Config) -> Result<WorkerBuilder> {
    let queue = &config.queue;
    if let Some(jobs) = queue.concurrency {
        worker = worker.concurrency(jobs.get());
    }
    if let Some(lease) = seconds(queue.lease_secs) {
        worker = worker.lease(lease);
    }
    if let Some(attempts) = queue.max_attempts {
        worker = worker.max_attempts(attempts.get());
    }
    if let Some(bytes) = queue.max_job_bytes {
        worker = worker.max_job_bytes(bytes.get());
    }
    if let Some(ttl) = config.result_ttl()? {
        worker = worker.result_ttl(ttl);
    }
    if let Some(timeout) = seconds(queue.step_timeout_secs) {
        worker = worker.step_timeout(timeout);
    }
    if let Some(secs) = queue.drain_secs {
        worker = worker.drain_timeout(Duration::from_secs(secs));
    }
    if let Some(hosts) = &queue.callback_hosts {
        worker = worker.callback_hosts(hosts);
    }
    Ok(worker)
}

fn seconds(count: Option<std::num::NonZeroU64>) -> Option<Duration> {
    count.map(|count| Duration::from_secs(count.get()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_has_only_the_keys_that_its_table_names() {
        let table = "[queue.credentials.acme]\nopenai = 'ACME_KEY'\ngemini = 'UNSET'";
        let config = Config::parse(table, vec![("ACME_KEY", "acme-key"), ("ANTHROPIC_API_KEY", "own-key")]).unwrap();
        assert_eq!(config.key_of("acme", "openai").unwrap().api_key.unwrap().expose(), "acme-key");
        for (name, provider, cause) in
            [("acme", "anthropic", "no variable"), ("ACME_KEY", "openai", "no variable"), ("acme", "gemini", "not set")]
        {
            assert!(config.key_of(name, provider).unwrap_err().message().contains(cause), "{name} {provider}");
        }
    }

    #[test]
    fn savants_variables_are_read() {
        let with = |variables: &[(&str, &str)]| Config::parse("queue.result_ttl_secs = 5", variables.to_vec()).unwrap();
        assert_eq!(with(&[]).savant_hub(), "http://127.0.0.1:9999");
        assert_eq!(with(&[("SAVANT_HUB_HOST", "::1"), ("SAVANT_HUB_PORT", "80")]).savant_hub(), "http://[::1]:80");
        assert_eq!(
            with(&[("SAVANT_HUB_URL", "https://a.test"), ("SAVANT_HUB_PORT", "80")]).savant_hub(),
            "https://a.test"
        );
        assert_eq!(with(&[]).result_ttl().unwrap(), Some(Duration::from_secs(5)));
        assert_eq!(with(&[("REASONING_RESULT_TTL", "60")]).result_ttl().unwrap(), Some(Duration::from_secs(60)));
        assert!(with(&[("REASONING_RESULT_TTL", "soon")]).result_ttl().is_err());
    }
}
