//! The tools that come with ART, by name.

use std::sync::Arc;

use art_core::{Error, ErrorKind, Result, Tool};

use crate::{Calculator, ToolRegistry};

type Make = fn(&Builtins) -> Arc<dyn Tool>;

const TOOLS: &[(&str, Make)] = &[
    ("calculator", |_| Arc::new(Calculator::new())),
    #[cfg(feature = "fetch")]
    ("http_fetch", |it| Arc::new(crate::fetch::tool(it.allowed_hosts.clone()))),
    #[cfg(feature = "files")]
    ("list_directory", |it| Arc::new(crate::files::list::tool(&it.roots))),
    #[cfg(feature = "files")]
    ("patch_file", |it| Arc::new(crate::files::patch::tool(&it.roots))),
    #[cfg(feature = "files")]
    ("read_file", |it| Arc::new(crate::files::read::tool(&it.roots))),
    #[cfg(feature = "search")]
    ("search_files", |it| Arc::new(crate::files::search::tool(&it.roots))),
    #[cfg(all(feature = "shell", unix))]
    ("shell", |it| Arc::new(crate::shell::tool(it.roots.clone(), it.shell.clone()))),
    #[cfg(feature = "files")]
    ("write_file", |it| Arc::new(crate::files::write::tool(&it.roots))),
];

/// Makes the built-in tools, within the bounds that the host sets here.
///
/// | Tools | Cargo feature |
/// |---|---|
/// | `calculator` | none |
/// | `read_file`, `list_directory`, `write_file`, `patch_file` | `files` |
/// | `search_files` | `search` |
/// | `shell` (Unix) | `shell` |
/// | `http_fetch` | `fetch` |
///
/// ```
/// let tools = art_tools::Builtins::new().registry(["calculator"])?;
/// # Ok::<(), art_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Builtins {
    #[cfg(any(feature = "files", feature = "shell"))]
    roots: crate::roots::Roots,
    #[cfg(all(feature = "shell", unix))]
    shell: crate::shell::Settings,
    #[cfg(feature = "fetch")]
    allowed_hosts: Vec<String>,
}

impl Builtins {
    /// Files stay under the context's working directory, the shell is confined where the kernel can do that, and
    /// fetching reaches public addresses only.
    pub fn new() -> Self {
        Self::default()
    }

    /// The names of the tools in this build, sorted.
    pub fn names() -> impl Iterator<Item = &'static str> {
        TOOLS.iter().map(|(name, _)| *name)
    }

    /// Whether this kernel can confine the shell: Linux with Landlock. Without it, tell the user.
    #[cfg(feature = "shell")]
    pub fn can_confine_shell() -> bool {
        cfg_select! {
            unix => crate::shell::can_confine(),
            _ => false,
        }
    }

    /// Sets the folders that file tools may touch and a confined shell may write, instead of the working directory.
    #[cfg(any(feature = "files", feature = "shell"))]
    pub fn with_roots(mut self, roots: impl IntoIterator<Item = impl Into<std::path::PathBuf>>) -> Self {
        self.roots = roots.into_iter().map(Into::into).collect();
        self
    }

    /// Turns the shell's confinement off, or insists on it: then no command runs on a kernel that cannot confine it.
    #[cfg(all(feature = "shell", unix))]
    pub fn with_confined_shell(mut self, confined: bool) -> Self {
        self.shell.confined = Some(confined);
        self
    }

    /// Gives the shell an environment variable. It inherits only a few harmless ones, such as `PATH`.
    #[cfg(all(feature = "shell", unix))]
    pub fn with_shell_env(mut self, name: impl Into<String>, value: impl Into<art_core::Secret>) -> Self {
        self.shell.env.push((name.into(), value.into()));
        self
    }

    /// Lets a confined shell write under one more folder, such as Cargo's home. The file tools cannot reach it.
    #[cfg(all(feature = "shell", unix))]
    pub fn with_shell_writable(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
        self.shell.writable.push(folder.into());
        self
    }

    /// Lets `http_fetch` reach a local or private host, written as in a URL: `wiki.internal`, `127.0.0.1:8080`.
    #[cfg(feature = "fetch")]
    pub fn with_allowed_host(mut self, host: impl Into<String>) -> Self {
        self.allowed_hosts.push(host.into());
        self
    }

    /// The tool of that name. The error lists the names that there are.
    pub fn tool(&self, name: &str) -> Result<Arc<dyn Tool>> {
        TOOLS.iter().find(|(known, _)| *known == name).map(|(_, make)| make(self)).ok_or_else(|| {
            let names = Self::names().collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::InvalidConfig, format!("no built-in tool is named `{name}`; this build has {names}"))
        })
    }

    /// A new registry with the tools of these names.
    pub fn registry(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<ToolRegistry> {
        let registry = ToolRegistry::new();
        names.into_iter().try_for_each(|name| registry.register(self.tool(name.as_ref())?))?;
        Ok(registry)
    }
}
