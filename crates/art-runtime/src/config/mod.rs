//! The settings of `art.toml`, and of the environment.

mod agents;
mod errors;
mod queue;
mod tables;

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};

use art_agent::Budget;
use art_core::{ProviderConfig, ProviderTool, Reasoning, Result, Secret};
use serde::{Deserialize, Deserializer};

pub use agents::AgentSettings;
pub use queue::QueueSettings;
pub use tables::{McpOAuthSettings, McpSettings, ProviderSettings};

use crate::{decode_text, invalid};

const MOST_BYTES: u64 = 1 << 20;

/// What a [`Runtime`](crate::Runtime) is made from. The environment beats the file; change the fields to beat both.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The model to use when none is named. `ART_MODEL` sets it too.
    #[serde(deserialize_with = "model")]
    pub model: Option<ProviderConfig>,
    /// The embedding model to use when none is named. `ART_EMBEDDING_MODEL` sets it too.
    #[serde(deserialize_with = "model")]
    pub embedding_model: Option<ProviderConfig>,
    /// The models to try, in order, when the one before fails.
    #[serde(deserialize_with = "models")]
    pub fallback: Vec<ProviderConfig>,
    /// Further attempts after a transient failure; 2 by default.
    pub retries: Option<u32>,
    /// The system prompt.
    pub system: Option<String>,
    /// A file that is read into `system` when the configuration is.
    system_file: Option<PathBuf>,
    /// Caps on a run: `tokens`, `tool_calls`, `secs` and `usd`.
    #[serde(deserialize_with = "agents::budget")]
    pub budget: Option<Budget>,
    /// How much the model may think.
    #[serde(deserialize_with = "agents::reasoning")]
    pub reasoning: Option<Reasoning>,
    /// Whether neighbouring read-only calls of one turn run at the same time.
    pub parallel_tools: bool,
    /// The model turns that a loop run may use; 10 by default.
    pub max_iterations: Option<u32>,
    /// The built-in tools to offer; `calculator`, `read_file` and `list_directory` by default.
    pub tools: Option<Vec<String>>,
    /// The tools that the provider may run itself, such as `web_search`.
    pub provider_tools: Vec<ProviderTool>,
    /// Whether `shell` may write only under the working directory. Unset, it is confined where the kernel can do it.
    pub confine_shell: Option<bool>,
    /// Further folders that a confined `shell` may write, by their absolute paths.
    pub shell_writable: Vec<PathBuf>,
    /// Local or private hosts that `http_fetch` may reach all the same.
    pub fetch_hosts: Vec<String>,
    /// The `postgres://` URL of the journal, in place of the file in [`home`](Self::home). `ART_STORE` sets it too.
    #[serde(deserialize_with = "secret")]
    pub store: Option<Secret>,
    /// Where Redis is. `REDIS_URL` sets it too.
    #[serde(deserialize_with = "secret")]
    pub redis_url: Option<Secret>,
    /// The Redis queue and its workers.
    pub queue: QueueSettings,
    /// New providers, and changes to the built-in ones, by name.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// MCP servers, by name.
    pub mcp: BTreeMap<String, McpSettings>,
    /// Named agents.
    pub agents: BTreeMap<String, AgentSettings>,
    #[serde(skip)]
    variables: Variables,
    #[serde(skip)]
    file: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) trusted_urls: BTreeMap<String, Secret>,
}

/// The environment. Any variable may be a key, so none prints.
#[derive(Clone, Default)]
struct Variables(BTreeMap<String, Secret>);

impl Config {
    /// Reads `file`, else `ART_CONFIG`, else `art.toml` in [`home`](Self::home) if it is there, and the environment.
    ///
    /// A file in the working directory is never read unasked, since it can start programs.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let variables: Vec<_> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let bare = Self { variables: variables.iter().cloned().collect(), ..Self::default() };
        let named = file.map(Path::to_owned).or_else(|| bare.variable("ART_CONFIG").map(PathBuf::from));
        let usual = || bare.home().ok().map(|home| home.join("art.toml")).filter(|file| file.exists());
        let Some(file) = named.or_else(usual) else { return Self::parse("", variables) };
        let config = Self::from_toml(&file.display().to_string(), &read(&file)?, variables)?;
        Self { file: Some(std::path::absolute(&file).unwrap_or(file)), ..config }.with_system_file()
    }

    /// Reads TOML text, with `variables` in place of the environment.
    pub fn parse(
        toml: &str,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self> {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self::from_toml("the configuration", toml, variables)?.with_system_file()
    }

    fn with_system_file(mut self) -> Result<Self> {
        if let Some(file) = &self.system_file {
            if self.system.is_some() {
                return Err(invalid("give either `system` or `system_file`"));
            }
            self.system = Some(self.read_prompt(file)?);
        }
        Ok(self)
    }

    /// The text of a file that the configuration names.
    pub(crate) fn read_beside(&self, file: &Path) -> Result<String> {
        read(&self.file().and_then(Path::parent).unwrap_or(Path::new("")).join(file))
    }

    pub(crate) fn read_prompt(&self, file: &Path) -> Result<String> {
        Ok(self.read_beside(file)?.trim_end().to_owned())
    }

    fn from_toml(name: &str, text: &str, variables: Vec<(String, String)>) -> Result<Self> {
        let mut config: Self = toml::from_str(text).map_err(|error| errors::explain(name, text, &error))?;
        config.variables = variables.into_iter().collect();
        config.model = config.model_in("ART_MODEL")?.or(config.model.take());
        config.embedding_model = config.model_in("ART_EMBEDDING_MODEL")?.or(config.embedding_model.take());
        config.queue.prefix = config.variable("ART_QUEUE_PREFIX").map(String::from).or(config.queue.prefix.take());
        config.store = config.variable("ART_STORE").map(Secret::from).or(config.store.take());
        config.redis_url = config.variable("REDIS_URL").map(Secret::from).or(config.redis_url.take());
        Ok(config)
    }

    fn model_in(&self, variable: &str) -> Result<Option<ProviderConfig>> {
        let named = |error: art_core::Error| error.map_message(|cause| format!("{variable}: {cause}"));
        self.variable(variable).map(str::parse).transpose().map_err(named)
    }

    /// The file that was read.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// `ART_HOME`, else the platform's data folder. It holds `art.toml` and the journal.
    pub fn home(&self) -> Result<PathBuf> {
        let usual = || directories::ProjectDirs::from("", "", "art").map(|folders| folders.data_dir().to_owned());
        let home = self.variable("ART_HOME").map(PathBuf::from).or_else(usual);
        home.ok_or_else(|| invalid("this user has no home folder; set ART_HOME"))
    }

    /// A variable of the environment, trimmed. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.0.get(name).map(|value| value.expose().trim()).filter(|value| !value.is_empty())
    }

    /// Lets calls to `provider` at `base_url` use this machine's cloud credentials, as those at its configured address
    /// do. It is for an address that the operator gave, such as in a flag, and never for one from a request.
    pub fn trust_base_url(&mut self, provider: &str, base_url: &str) {
        self.trusted_urls.insert(provider.into(), base_url.into());
    }

    /// Header values from the variables that `names` maps them to.
    pub(crate) fn headers_from(&self, table: &str, names: &BTreeMap<String, String>) -> Result<Vec<(String, Secret)>> {
        let header = |(header, variable): (&String, &String)| match self.variable(variable) {
            Some(value) => Ok((header.clone(), value.into())),
            None => Err(invalid(format!("[{table}] takes its `{header}` header from {variable}, which is not set"))),
        };
        names.iter().map(header).collect()
    }
}

fn read(file: &Path) -> Result<String> {
    let name = file.display().to_string();
    let mut bytes = Vec::new();
    let reading = std::fs::File::open(file).and_then(|opened| opened.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    match reading {
        Err(error) => Err(invalid(format!("cannot read {name}: {error}"))),
        Ok(size) if size as u64 > MOST_BYTES => Err(invalid(format!("{name} is larger than 1 MiB"))),
        Ok(_) => decode_text(&name, &bytes),
    }
}

fn model<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ProviderConfig>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(serde::de::Error::custom)
}

fn models<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ProviderConfig>, D::Error> {
    Vec::<String>::deserialize(deserializer)?
        .iter()
        .map(|name| name.parse().map_err(serde::de::Error::custom))
        .collect()
}

fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    String::deserialize(deserializer).map(|value| Some(value.into()))
}

impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name, value.into())).collect())
    }
}

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Variables(..)")
    }
}
