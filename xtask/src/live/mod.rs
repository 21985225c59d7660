//! `cargo xtask live`: the tests in modules named `live`, on a real Ollama and llama-server, and real MCP servers.

mod embeddings;
pub(crate) mod models;
mod server;

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use self::server::{Server, free_port};
use crate::{install, shell, test::Selection};

/// Its tests need sentence-transformers, and no server.
const EMBEDDED: &str = "art-providers-embedded";
/// Its tests need Node, and no model.
const MCP: &str = "art-mcp";
/// Its test needs the genai-prices package, and no model.
const PRICES: &str = "art-models";
/// Its test needs PostgreSQL and PgBouncer, and no model.
const POSTGRES: &str = "art-store-postgres";
/// Its test needs botocore, and no model.
const BEDROCK: &str = "art-providers-bedrock";
const BOTOCORE: &str = "1.45.11";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let selection = Selection::parse(arguments)?;
    let tests = list(&selection, "live::")?;
    let mut command = test_command(&selection, &tests);
    let mut path = env::var_os("PATH").unwrap_or_default();
    if selection.package.is_none_or(|package| package == MCP) {
        path = install::node_search_path()?;
    }
    if selection.package.is_none_or(|package| package == PRICES) {
        command.env("ART_LIVE_GENAI_PRICES", crate::models::pinned_genai_prices()?);
    }
    if selection.package.is_none_or(|package| package == BEDROCK) {
        command.env("ART_LIVE_BOTOCORE", crate::models::pinned("botocore", BOTOCORE)?);
    }
    if selection.package.is_none_or(|package| package == POSTGRES) {
        path = install::with_folder(&path, install::postgres_programs()?)?;
        install::PGBOUNCER.provide()?;
    }
    command.env("PATH", path);
    if matches!(selection.package, Some(BEDROCK | MCP | POSTGRES | PRICES)) {
        // Some of these tests print their counts.
        return shell::run(command.arg("--show-output"));
    }
    if selection.package.is_none_or(|package| package == EMBEDDED) {
        command.env("ART_LIVE_SENTENCE_PYTHON", embeddings::sentence_python()?);
    }
    if tests.iter().any(|test| embeddings::needs_pgvector(test)) {
        embeddings::add_pgvector(&mut command)?;
    }
    if selection.package == Some(EMBEDDED) || tests.iter().all(|test| embeddings::needs_pgvector(test)) {
        return shell::run(command.arg("--show-output"));
    }
    let servers = Servers::start()?;
    run_on_models(command, servers.ollama.url(), servers.llama.url())
}

/// The selected tests whose path holds `module`. It also builds them, before any server waits.
pub(crate) fn list(selection: &Selection, module: &str) -> Result<Vec<String>> {
    let names = selection.ignored_tests(module)?;
    ensure!(!names.is_empty(), "no test in `{module}` matches");
    Ok(names)
}

pub(crate) fn run_tests(selection: &Selection, tests: &[String], ollama_url: &str, llama_url: &str) -> Result<()> {
    run_on_models(test_command(selection, tests), ollama_url, llama_url)
}

/// One at a time, since they share the models.
pub(crate) fn test_command(selection: &Selection, tests: &[String]) -> Command {
    let mut command = selection.cargo_test();
    command.args(["--tests", "--no-fail-fast", "--", "--ignored", "--test-threads", "1", "--exact"]).args(tests);
    command
}

fn run_on_models(mut command: Command, ollama_url: &str, llama_url: &str) -> Result<()> {
    command.env("ART_LIVE_OLLAMA_URL", ollama_url).env("ART_LIVE_LLAMA_URL", llama_url);
    command.env("ART_LIVE_MODEL", models::WITH_TOOLS.name).env("ART_LIVE_SMALL_MODEL", models::SMALL.name);
    shell::run(&mut command)
}

/// Both servers, with their models. Dropping them stops them.
pub(crate) struct Servers {
    pub(crate) ollama: Server,
    pub(crate) llama: Server,
}

impl Servers {
    pub(crate) fn start() -> Result<Self> {
        let store = env::var_os("ART_OLLAMA_MODELS").map_or_else(|| shell::cache().join("ollama-models"), Into::into);
        let cli = OllamaCli { program: install::OLLAMA.provide()?, port: free_port()?, store };
        let ollama = Server::start("ollama", cli.command().arg("serve"), cli.port, "/api/version")?;
        for model in models::ALL {
            model.create(&cli)?;
        }

        let (mut command, port) = (Command::new(install::LLAMA_SERVER.provide()?), free_port()?);
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--alias", models::WITH_TOOLS.name]);
        command.args(["--jinja", "--no-warmup", "--ctx-size", "4096", "--parallel", "1"]);
        command.arg("--model").arg(cli.weights(models::WITH_TOOLS.name)?);
        Ok(Self { ollama, llama: Server::start("llama-server", &mut command, port, "/health")? })
    }
}

/// The `ollama` program, kept apart from any Ollama that the user runs.
struct OllamaCli {
    program: PathBuf,
    port: u16,
    store: PathBuf,
}

impl OllamaCli {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env("OLLAMA_HOST", format!("127.0.0.1:{}", self.port)).env("OLLAMA_MODELS", &self.store);
        command.env("OLLAMA_NO_CLOUD", "1").env("HOME", shell::cache());
        command
    }

    /// The GGUF file behind a model.
    fn weights(&self, model: &str) -> Result<PathBuf> {
        let modelfile = shell::output(self.command().args(["show", "--modelfile", model]))?;
        let path = modelfile.lines().find_map(|line| line.strip_prefix("FROM "));
        path.map(Into::into).with_context(|| format!("Ollama names no file for {model}"))
    }
}
