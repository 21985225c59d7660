//! The configured tools.

use std::path::Path;

use art_core::Result;
use art_tools::{Builtins, ToolRegistry};

use crate::{
    Config,
    selection::{Selection, ServerTools},
};

const DEFAULT_TOOLS: [&str; 3] = ["calculator", "read_file", "list_directory"];

/// The configured built-in tools and MCP servers.
#[derive(Debug)]
pub struct Toolbox {
    registry: ToolRegistry,
    builtin_names: Vec<String>,
    server_names: Vec<String>,
    warnings: Vec<String>,
    #[cfg(feature = "mcp")]
    servers: crate::mcp::Servers,
}

impl Toolbox {
    pub(crate) async fn open(config: &Config, directory: &Path) -> Result<Self> {
        let names = builtin_names(config);
        let mut warnings = Vec::new();
        let registry = builtins(config, directory, &names, &mut warnings).registry(&names)?;
        #[cfg(not(feature = "mcp"))]
        if let Some(name) = config.mcp.keys().next() {
            return Err(crate::invalid(format!("[mcp.{name}] needs art-runtime's `mcp` feature")));
        }
        Ok(Self {
            #[cfg(feature = "mcp")]
            servers: crate::mcp::connect(config, directory, &registry, &mut warnings).await?,
            registry,
            builtin_names: names,
            server_names: config.mcp.keys().cloned().collect(),
            warnings,
        })
    }

    /// The tools. More can be registered.
    pub fn registry(&self) -> &ToolRegistry {
        &self.registry
    }

    /// Its tools but for the built-in ones outside `builtins`, and those of the servers outside `servers`.
    pub(crate) fn selection(&self, builtins: &[String], servers: Option<&[String]>) -> Selection {
        let tools_of = |server: &String| ServerTools {
            prefix: format!("{server}__"),
            is_hidden: servers.is_some_and(|servers| !servers.contains(server)),
        };
        Selection {
            registry: self.registry.clone(),
            hidden_builtins: self.builtin_names.iter().filter(|name| !builtins.contains(name)).cloned().collect(),
            servers: self.server_names.iter().map(tools_of).collect(),
        }
    }

    /// What the user should be told: a server that did not start, or a shell that cannot be confined.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Ends the MCP servers in good order. Dropping their tools ends them too, but more abruptly.
    pub async fn close(self) {
        #[cfg(feature = "mcp")]
        self.servers.close().await;
    }
}

/// The built-in tools of the configuration's top level.
pub(crate) fn builtin_names(config: &Config) -> Vec<String> {
    let in_this_build = || Builtins::names().filter(|name| DEFAULT_TOOLS.contains(name)).map(Into::into).collect();
    config.tools.clone().unwrap_or_else(in_this_build)
}

#[cfg(feature = "builtin-tools")]
fn builtins(config: &Config, directory: &Path, names: &[String], warnings: &mut Vec<String>) -> Builtins {
    let builtins = config.fetch_hosts.iter().fold(Builtins::new().with_roots([directory]), Builtins::with_allowed_host);
    let confined = config.confine_shell.unwrap_or_else(Builtins::can_confine_shell);
    if !confined && config.confine_shell.is_none() && names.iter().any(|name| name == "shell") {
        warnings.push("this system has no Landlock, so `shell` can write wherever you can".into());
    }
    #[cfg(unix)]
    let builtins = {
        let mut builtins = builtins.with_confined_shell(confined);
        for folder in &config.shell_writable {
            if folder.is_absolute() && folder.is_dir() {
                builtins = builtins.with_shell_writable(folder);
            } else {
                warnings.push(format!("shell_writable: {} is not the absolute path of a folder", folder.display()));
            }
        }
        builtins
    };
    builtins
}

#[cfg(not(feature = "builtin-tools"))]
fn builtins(_: &Config, _: &Path, _: &[String], _: &mut Vec<String>) -> Builtins {
    Builtins::new()
}
