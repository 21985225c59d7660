//! Starts the configured MCP servers.

use std::{path::Path, time::Duration};

use art_core::Result;
use art_mcp::{McpConnection, McpServer};
use art_tools::ToolRegistry;

use crate::{Config, McpSettings, invalid};

/// A server that does not start, or a tool that cannot be registered, costs a warning and not the run.
pub(crate) async fn connect(
    config: &Config,
    directory: &Path,
    registry: &ToolRegistry,
    warnings: &mut Vec<String>,
) -> Result<Vec<McpConnection>> {
    let servers = config.mcp.iter().map(|(name, settings)| server(name, settings, config, directory));
    let servers = servers.collect::<Result<Vec<_>>>()?;
    let mut connections = Vec::new();
    for outcome in futures_util::future::join_all(servers.into_iter().map(McpServer::connect)).await {
        match outcome {
            Ok(connection) => connections.push(connection),
            Err(error) => warnings.push(format!("{error}; its tools are not offered")),
        }
    }
    let refused = connections.iter().flat_map(McpConnection::tools).filter_map(|it| registry.register(it).err());
    warnings.extend(refused.map(|error| format!("{error}; that tool is not offered")));
    Ok(connections)
}

fn server(name: &str, settings: &McpSettings, config: &Config, directory: &Path) -> Result<McpServer> {
    let mut server = match (&settings.command, &settings.url) {
        (Some(command), None) if settings.headers_env.is_empty() => {
            let server = McpServer::stdio(name, command).with_args(&settings.args).with_working_directory(directory);
            settings.env.iter().fold(server, |server, (variable, value)| server.with_env(variable, value.clone()))
        }
        (None, Some(url)) if settings.args.is_empty() && settings.env.is_empty() => {
            let headers = config.headers_from(&format!("mcp.{name}"), &settings.headers_env)?;
            headers
                .into_iter()
                .fold(McpServer::http(name, url), |server, (header, value)| server.with_header(header, value))
        }
        _ => {
            return Err(invalid(format!(
                "[mcp.{name}] takes either `command` (with `args`, `env`) or `url` (with `headers_env`)"
            )));
        }
    };
    if let Some(seconds) = settings.timeout_secs {
        server = server.with_timeout(Duration::from_secs(seconds.get()));
    }
    Ok(server.with_needs_approval(settings.needs_approval.unwrap_or(true)))
}
