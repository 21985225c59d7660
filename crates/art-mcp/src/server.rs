//! How to reach a server, and how far to trust it.

use std::{
    ffi::OsString,
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use art_core::{Error, ErrorKind, Result, Secret, masking::Known};

use crate::{McpConnection, TokenSource};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const TIMEOUTS_IN_TOTAL: u32 = 10;

/// The settings of one MCP server. Its tools are named `<name>__<tool>`.
#[derive(Clone)]
pub struct McpServer {
    pub(crate) name: String,
    pub(crate) address: Address,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: Vec<(String, Secret)>,
    pub(crate) working_directory: Option<PathBuf>,
    pub(crate) headers: Vec<(String, Secret)>,
    pub(crate) tokens: Option<Arc<dyn TokenSource>>,
    pub(crate) timeout: Duration,
    total_timeout: Option<Duration>,
    pub(crate) needs_approval: bool,
}

#[derive(Clone)]
pub(crate) enum Address {
    Command(OsString),
    Url(String),
}

impl McpServer {
    /// A server that runs as a child process. It inherits only a few harmless variables, such as `PATH`.
    pub fn stdio(name: impl Into<String>, command: impl Into<OsString>) -> Self {
        Self::new(name.into(), Address::Command(command.into()))
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Address::Url(url.into()))
    }

    fn new(name: String, address: Address) -> Self {
        Self {
            name,
            address,
            args: Vec::new(),
            env: Vec::new(),
            working_directory: None,
            headers: Vec::new(),
            tokens: None,
            timeout: DEFAULT_TIMEOUT,
            total_timeout: None,
            needs_approval: true,
        }
    }

    /// Adds arguments to the command.
    pub fn with_args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Gives the command an environment variable.
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets where the command runs.
    pub fn with_working_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { working_directory: Some(directory.into()), ..self }
    }

    /// Sends a header with every HTTP request, such as `Authorization` with `Bearer` and a token.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends a bearer token from `tokens` with every HTTP request. An `Authorization` header takes precedence.
    pub fn with_tokens(self, tokens: impl TokenSource + 'static) -> Self {
        Self { tokens: Some(Arc::new(tokens)), ..self }
    }

    /// Sets how long a call may go without an answer or a report of progress. Starting may take 15 seconds more.
    /// The default is one minute.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how long a call may take however much progress it reports. The default is ten times the timeout.
    pub fn with_total_timeout(self, total: Duration) -> Self {
        Self { total_timeout: Some(total), ..self }
    }

    /// Sets whether an autonomous run asks before calling its tools. It does by default, whatever the server claims.
    pub fn with_needs_approval(self, needs_approval: bool) -> Self {
        Self { needs_approval, ..self }
    }

    /// Starts or reaches the server, and lists its tools.
    pub async fn connect(self) -> Result<McpConnection> {
        let has_command_settings = !self.args.is_empty() || !self.env.is_empty() || self.working_directory.is_some();
        let fault = match self.address {
            _ if self.name.is_empty() => "needs a name",
            _ if self.timeout.is_zero() || self.total_timeout().is_zero() => "needs a timeout above zero",
            Address::Command(_) if !self.headers.is_empty() => "is a command, so it takes no headers",
            Address::Command(_) if self.tokens.is_some() => "is a command, so it takes no tokens",
            Address::Url(_) if has_command_settings => "is a URL, so it takes no arguments, environment or directory",
            _ => return McpConnection::open(self).await,
        };
        Err(self.error(ErrorKind::InvalidConfig, fault))
    }

    pub(crate) fn total_timeout(&self) -> Duration {
        self.total_timeout.unwrap_or(self.timeout.saturating_mul(TIMEOUTS_IN_TOTAL))
    }

    /// An error about this server, without any of the secrets that it was given.
    pub(crate) fn error(&self, kind: ErrorKind, what: impl fmt::Display) -> Error {
        Error::new(kind, format!("the MCP server `{}` {}", self.name, self.without_secrets(what.to_string())))
    }

    pub(crate) fn without_secrets(&self, text: String) -> String {
        let words = self.env.iter().chain(&self.headers).flat_map(|(_, value)| value.expose().split_whitespace());
        let query = match &self.address {
            Address::Url(url) => url.split_once('?').map(|(_, query)| query),
            Address::Command(_) => None,
        };
        let mut secrets = Known::default();
        secrets.extend(words.chain(query));
        secrets.mask(&text)
    }
}

// Part of the API. A token source is the only field that could be left half-changed, and that is its own concern.
impl UnwindSafe for McpServer {}
impl RefUnwindSafe for McpServer {}

impl fmt::Debug for McpServer {
    /// Arguments and URLs often hold a token, so they are left out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer")
            .field("name", &self.name)
            .field("timeout", &self.timeout)
            .field("needs_approval", &self.needs_approval)
            .finish_non_exhaustive()
    }
}
