//! OAuth for HTTP servers. rmcp speaks the protocol; this keeps the tokens, and shares them between processes.

mod client;
mod login;
mod redirect;
mod refresh;
mod store;

use std::path::PathBuf;

use art_core::{Error, ErrorKind, Result, Secret};

pub use self::login::Login;
use self::{refresh::StoredTokens, store::Store};
use crate::{McpServer, http, server::Address};

/// How to log in to one server, and where its tokens are kept.
///
/// ```no_run
/// use art_mcp::{McpServer, OAuth};
///
/// # async fn example() -> art_core::Result<()> {
/// let server = McpServer::http("wiki", "https://wiki.example.com/mcp");
/// let oauth = OAuth::new("tokens/wiki.json");
/// let login = oauth.login(&server).await?;
/// println!("Open {}", login.address());
/// login.wait().await?;
///
/// // From now on, in any process:
/// let connection = server.with_oauth(oauth).connect().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct OAuth {
    store: Store,
    client_id: Option<String>,
    client_secret: Option<Secret>,
    client_metadata_url: Option<String>,
    issuer: Option<String>,
    scopes: Vec<String>,
    redirect_port: u16,
    login_advice: String,
}

impl OAuth {
    /// Keeps the tokens in `file`, which only its owner can read. They are sent only to the URL that they were got for.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            store: Store::new(file.into()),
            client_id: None,
            client_secret: None,
            client_metadata_url: None,
            issuer: None,
            scopes: Vec::new(),
            redirect_port: 0,
            login_advice: "log in".into(),
        }
    }

    /// Uses a client that has been registered with the authorisation server. By default, each login registers one.
    pub fn with_client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// Gives that client's secret. It is not stored.
    pub fn with_client_secret(self, secret: impl Into<Secret>) -> Self {
        Self { client_secret: Some(secret.into()), ..self }
    }

    /// Names a client ID metadata document, which stands in for a registration where the authorisation server takes one.
    pub fn with_client_metadata_url(self, url: impl Into<String>) -> Self {
        Self { client_metadata_url: Some(url.into()), ..self }
    }

    /// Accepts only this authorisation server, so that the MCP server cannot have the client's secret sent to another.
    pub fn with_issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes, instead of those that the server proposes.
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the port of the redirect address, `http://127.0.0.1:PORT/callback`. By default any free one is taken.
    pub fn with_redirect_port(self, redirect_port: u16) -> Self {
        Self { redirect_port, ..self }
    }

    /// Sets what an error tells the user to do when a login is needed, such as ``run `app login` ``.
    pub fn with_login_advice(self, advice: impl Into<String>) -> Self {
        Self { login_advice: advice.into(), ..self }
    }

    /// Finds the authorisation server of `server`, and begins a login. An earlier one holds until this one is complete.
    pub async fn login(&self, server: &McpServer) -> Result<Login> {
        let Address::Url(url) = &server.address else {
            return Err(server.error(ErrorKind::InvalidConfig, "is a command, so it has no login"));
        };
        let login = Login::begin(self, server, http::parse_url(server, url)?).await;
        login.map_err(|error| server.error(error.kind(), format!("cannot be logged in to: {error}")))
    }

    /// Deletes the stored tokens, and says whether there were any. The authorisation server is not told.
    pub async fn logout(&self) -> Result<bool> {
        self.store.lock().await?.delete().await
    }

    fn needs_login(&self, why: &str) -> Error {
        Error::new(ErrorKind::Auth, format!("{why}; {}", self.login_advice))
    }
}

impl McpServer {
    /// Sends the tokens of a [login](OAuth::login), and refreshes them. A server that asks for none needs no login.
    pub fn with_oauth(self, oauth: OAuth) -> Self {
        let url = match &self.address {
            Address::Url(url) => http::parse_url(&self, url).map(String::from).unwrap_or_default(),
            Address::Command(_) => String::new(),
        };
        self.with_tokens(StoredTokens { oauth, url })
    }
}
