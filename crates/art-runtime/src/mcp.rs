//! The configured MCP servers.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use art_core::{Result, Tool, ToolSpec};
use art_mcp::{McpConnection, McpServer};
use art_tools::ToolRegistry;
use futures_util::future::join_all;
use tokio::task::JoinSet;

use crate::{Config, McpSettings, Runtime, catalog::nearest, invalid};

/// The servers whose tools are in a registry.
#[derive(Debug)]
pub(crate) struct Servers {
    connections: Vec<McpConnection>,
    /// They keep the registry up to date, and end when this is dropped.
    _followers: JoinSet<()>,
}

impl Servers {
    pub(crate) async fn close(&self) {
        join_all(self.connections.iter().map(McpConnection::close)).await;
    }
}

/// A server that does not start, or a tool that cannot be registered, costs a warning and not the run.
pub(crate) async fn connect(
    config: &Config,
    directory: &Path,
    registry: &ToolRegistry,
    warnings: &mut Vec<String>,
) -> Result<Servers> {
    let servers = config.mcp.keys().map(|name| server(config, name, directory)).collect::<Result<Vec<_>>>()?;
    let mut connections = Vec::new();
    for outcome in join_all(servers.into_iter().map(McpServer::connect)).await {
        match outcome {
            Ok(connection) => connections.push(connection),
            Err(error) => warnings.push(format!("{error}; its tools are not offered")),
        }
    }
    let mut followers = JoinSet::new();
    for connection in &connections {
        let mut registered = Registered { registry: registry.clone(), specs: BTreeMap::new() };
        warnings.extend(registered.replace(connection.tools()));
        followers.spawn(connection.follow_tools(move |tools| {
            for warning in registered.replace(tools) {
                tracing::warn!("{warning}");
            }
        }));
    }
    Ok(Servers { connections, _followers: followers })
}

/// One server's part of a registry.
struct Registered {
    registry: ToolRegistry,
    specs: BTreeMap<String, ToolSpec>,
}

impl Registered {
    /// A tool that has not changed stays, and so keeps its grants. Returns warnings.
    fn replace(&mut self, tools: Vec<Arc<dyn Tool>>) -> Vec<String> {
        let specs: BTreeMap<_, _> = tools.iter().map(|tool| (tool.spec().name.clone(), tool.spec().clone())).collect();
        for (name, _) in self.specs.iter().filter(|(name, spec)| specs.get(*name) != Some(spec)) {
            self.registry.remove(name);
        }
        let changed = tools.into_iter().filter(|tool| self.specs.get(&tool.spec().name) != Some(tool.spec()));
        let refused = changed.filter_map(|tool| self.registry.register(tool).err());
        let warnings = refused.map(|error| format!("{error}; that tool is not offered")).collect();
        self.specs = specs;
        warnings
    }
}

impl Runtime {
    /// The server of the table `[mcp.NAME]`, not yet connected. A command runs in `directory`.
    pub fn mcp_server(&self, name: &str, directory: &Path) -> Result<McpServer> {
        server(self.config(), name, directory)
    }

    /// How to log in to that server. Its tokens are kept in the folder `mcp` of [`Config::home`].
    #[cfg(feature = "mcp-oauth")]
    pub fn mcp_oauth(&self, name: &str) -> Result<art_mcp::OAuth> {
        let settings = settings(self.config(), name)?;
        if !may_log_in(settings) {
            return Err(invalid(format!(
                "[mcp.{name}] has no login, which needs a `url` and no `Authorization` header"
            )));
        }
        oauth(self.config(), name, settings)
    }
}

fn settings<'a>(config: &'a Config, name: &str) -> Result<&'a McpSettings> {
    config.mcp.get(name).ok_or_else(|| {
        let nearest = nearest(name, config.mcp.keys().map(String::as_str));
        let advice = nearest.map(|known| format!("; the nearest one is `{known}`")).unwrap_or_default();
        invalid(format!("the configuration has no table [mcp.{name}]{advice}"))
    })
}

fn server(config: &Config, name: &str, directory: &Path) -> Result<McpServer> {
    let settings = settings(config, name)?;
    let mut server = match (&settings.command, &settings.url) {
        (Some(command), None) if settings.headers_env.is_empty() => {
            let mut server = McpServer::stdio(name, command).with_args(&settings.args);
            for (variable, value) in &settings.env {
                server = server.with_env(variable, value.clone());
            }
            server.with_working_directory(directory)
        }
        (None, Some(url)) if settings.args.is_empty() && settings.env.is_empty() => {
            let mut server = McpServer::http(name, url);
            for (header, value) in config.headers_from(&format!("mcp.{name}"), &settings.headers_env)? {
                server = server.with_header(header, value);
            }
            server
        }
        _ => {
            return Err(invalid(format!(
                "[mcp.{name}] takes either `command` (with `args`, `env`) or `url` (with `headers_env`)"
            )));
        }
    };
    if settings.oauth.is_some() && !may_log_in(settings) {
        return Err(invalid(format!("[mcp.{name}.oauth] needs a `url`, and no `Authorization` header")));
    }
    #[cfg(not(feature = "mcp-oauth"))]
    if settings.oauth.is_some() {
        return Err(invalid(format!("[mcp.{name}.oauth] needs art-runtime's `mcp-oauth` feature")));
    }
    // Without a home there is no login, and many servers need none.
    #[cfg(feature = "mcp-oauth")]
    if may_log_in(settings) && config.home().is_ok() {
        server = server.with_oauth(oauth(config, name, settings)?);
    }
    if let Some(seconds) = settings.timeout_secs {
        server = server.with_timeout(Duration::from_secs(seconds.get()));
    }
    if let Some(seconds) = settings.total_timeout_secs {
        server = server.with_total_timeout(Duration::from_secs(seconds.get()));
    }
    Ok(server.with_needs_approval(settings.needs_approval.unwrap_or(true)))
}

fn may_log_in(settings: &McpSettings) -> bool {
    settings.url.is_some() && !settings.headers_env.keys().any(|header| header.eq_ignore_ascii_case("authorization"))
}

#[cfg(feature = "mcp-oauth")]
fn oauth(config: &Config, name: &str, settings: &McpSettings) -> Result<art_mcp::OAuth> {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

    const NOT_IN_FILE_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let file = config.home()?.join("mcp").join(format!("{}.json", utf8_percent_encode(name, NOT_IN_FILE_NAMES)));
    let mut oauth = art_mcp::OAuth::new(file).with_login_advice(format!("run `art mcp login {name}`"));
    let Some(settings) = &settings.oauth else { return Ok(oauth) };
    if let Some(id) = &settings.client_id {
        oauth = oauth.with_client_id(id);
    }
    if let Some(variable) = &settings.client_secret_env {
        let unset = || invalid(format!("[mcp.{name}.oauth] takes its client secret from {variable}, which is not set"));
        oauth = oauth.with_client_secret(config.variable(variable).ok_or_else(unset)?);
    }
    if let Some(url) = &settings.client_metadata_url {
        oauth = oauth.with_client_metadata_url(url);
    }
    if let Some(issuer) = &settings.issuer {
        oauth = oauth.with_issuer(issuer);
    }
    Ok(oauth.with_scopes(&settings.scopes).with_redirect_port(settings.redirect_port.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use art_core::{ThreadId, ToolContext, ToolExecutor, ToolOutput, async_trait};
    use serde_json::{Value, json};

    use super::*;

    struct Listed(ToolSpec);

    #[async_trait]
    impl Tool for Listed {
        fn spec(&self) -> &ToolSpec {
            &self.0
        }

        async fn run(&self, _: Value, _: &ToolContext) -> ToolOutput {
            ToolOutput::text("")
        }
    }

    #[test]
    fn a_new_list_replaces_the_old_and_only_an_unchanged_tool_keeps_its_grant() {
        let tool = |name, description| Arc::new(Listed(ToolSpec::new(name, description, json!({})))) as Arc<dyn Tool>;
        let registry = ToolRegistry::new();
        let thread = ThreadId::from("t");
        let mut registered = Registered { registry: registry.clone(), specs: BTreeMap::new() };
        registered.replace(vec![tool("changed", "a"), tool("gone", "a"), tool("same", "a")]);
        assert!(registry.grant(&thread, "changed") && registry.grant(&thread, "same"));

        registered.replace(vec![tool("changed", "b"), tool("new", "a"), tool("same", "a")]);
        let offered = registry.offered(&ToolContext::new());
        assert_eq!(offered.iter().map(|spec| &spec.name).collect::<Vec<_>>(), ["changed", "new", "same"]);
        assert!(!registry.revoke(&thread, "changed") && registry.revoke(&thread, "same"));
    }
}
