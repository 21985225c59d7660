//! Builds a chat's agent: from the flags, then from what its thread last had, then from the configuration.

use art_agent::Threads;
use art_core::{ProviderConfig, journal::RunStart};
use art_runtime::{Config, Recipe, Runtime};

use crate::{
    args::{Global, SessionArgs},
    exit::Failure,
    session::Session,
    terminal,
};

pub(super) struct Setup {
    config: Config,
    args: SessionArgs,
    /// The model that the chat began with, and `--base-url`. Their address is for that provider alone.
    first_model: ProviderConfig,
    base_url: Option<String>,
}

impl Setup {
    pub(super) async fn open(global: &Global, mut args: SessionArgs) -> Result<(Self, Session), Failure> {
        let configured = global.load_config()?;
        let of_thread = last_run(&configured, &args).await?.and_then(|start| config_of(&start, global, &args));
        let keeps_model = of_thread.is_some() && args.connection.model.is_none();
        let config = of_thread.unwrap_or(configured);
        let session = Session::from_config(config.clone(), &args).await.map_err(|mut failure| {
            if keeps_model {
                failure.error = failure.error.map_message(|why| {
                    format!("{why} (the thread keeps its model and tools; -m and --tools change them)")
                });
            }
            failure
        })?;
        // Whatever thread the chat goes on to, it has this agent.
        args.agent.thread = None;
        args.agent.agent = session.agent.name().map(str::to_owned).or(args.agent.agent);
        let first_model = session.agent.model().clone();
        let base_url = args.connection.base_url.clone();
        Ok((Self { config, args, first_model, base_url }, session))
    }

    pub(super) async fn with_model(&mut self, model: ProviderConfig) -> Result<Session, Failure> {
        let connection = &mut self.args.connection;
        if model.provider_name() == self.first_model.provider_name() {
            connection.model = Some(model.with_options(self.first_model.options().clone()));
            connection.base_url.clone_from(&self.base_url);
        } else {
            connection.model = Some(model);
            connection.base_url = None;
        }
        Session::from_config(self.config.clone(), &self.args).await
    }
}

/// The last run of the thread that the flags name, unless they pick another agent for it.
async fn last_run(config: &Config, args: &SessionArgs) -> Result<Option<RunStart>, Failure> {
    let Some(id) = &args.agent.thread else { return Ok(None) };
    let threads = Threads::new(Runtime::new(config.clone())?.store().await?);
    let Some(versions) = threads.get(id.as_str()).versions().await? else { return Ok(None) };
    let is_same_agent = |start: &RunStart| match args.agent.agent.as_deref() {
        None => true,
        Some("loop" | "pes") => start.name.is_none(),
        name => name == start.name.as_deref(),
    };
    Ok(threads.get(versions.current.id).last_run().await?.filter(is_same_agent))
}

/// The configuration with that run's model and tools. Its `--yes` and its folder are not taken over.
fn config_of(start: &RunStart, global: &Global, args: &SessionArgs) -> Option<Config> {
    let recipe = Recipe::of(start)?;
    if std::env::current_dir().is_ok_and(|here| here != recipe.directory()) {
        terminal::note(&format!("The last turn was in {}; the tools now work here.", recipe.directory().display()));
    }
    let base_url = args.connection.base_url.as_deref().filter(|_| args.connection.model.is_none());
    match recipe.restore(start, global.config.as_deref(), base_url) {
        Ok((mut config, model)) => {
            if start.name.is_none() {
                config.model = Some(model);
            }
            Some(config)
        }
        Err(error) => {
            terminal::warn(&format!("the thread cannot keep its model and tools: {}", error.message()));
            None
        }
    }
}
