//! The authorisation code flow, from finding the authorisation server to storing the tokens.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, OnceLock},
};

use art_core::{Error, ErrorKind, Result, Secret, async_trait, masking::Known};
use reqwest::Url;
use rmcp::transport::{CredentialStore, auth::OAuthClientConfig};

use super::{
    OAuth,
    client::{Authority, explain, may_visit},
    redirect::Listener,
    store::Grant,
};
use crate::{McpServer, Refusal, TokenSource};

/// A login that waits for the user to open its [`address`](Self::address) and agree.
pub struct Login {
    oauth: OAuth,
    server: Url,
    challenge: Option<String>,
    authority: Authority,
    client: OAuthClientConfig,
    address: Url,
    listener: Listener,
}

impl Login {
    pub(super) async fn begin(oauth: &OAuth, server: &McpServer, url: Url) -> Result<Self> {
        if oauth.client_secret.is_some() && oauth.client_id.is_none() {
            return Err(Error::new(ErrorKind::InvalidConfig, "it has a client secret but no client id"));
        }
        let refusal = refusal_of(server).await?;
        let challenge = refusal.as_ref().and_then(|refusal| refusal.challenge.clone());
        let mut authority = Authority::discover(oauth, &url, challenge.as_deref()).await?;
        if refusal.is_none() && !authority.found.source.is_discovered() {
            return Err(Error::new(ErrorKind::InvalidConfig, "it asks for no login, and offers none"));
        }
        let listener = Listener::bind(oauth.redirect_port).await?;
        let scopes = scopes(oauth, &authority, &url).await;
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = identify(oauth, &mut authority, &listener.address(), &scopes).await?;
        let address = authority.manager.get_authorization_url(&scopes).await.map_err(explain)?;
        let address = Url::parse(&address).ok().filter(|address| may_visit(&url, address));
        let address = address.ok_or_else(|| Error::new(ErrorKind::Auth, "its login page is not at a safe address"))?;
        Ok(Self { oauth: oauth.clone(), server: url, challenge, authority, client, address, listener })
    }

    /// The page for the user to open.
    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Waits, without a limit, until a browser on this machine comes back from that page, and stores the tokens.
    pub async fn wait(&self) -> Result<()> {
        let visit = self.listener.visit(|url| self.owns(url)).await?;
        let outcome = self.complete(&visit.url).await;
        visit.reply(outcome.is_ok()).await;
        outcome
    }

    /// For a browser on another machine: takes the address that it was sent to and could not load.
    ///
    /// An address that does not belong to this login is an `InvalidRequest`, after which the login still waits.
    pub async fn finish(&self, redirected_to: &str) -> Result<()> {
        match Url::parse(redirected_to.trim()) {
            Ok(url) if self.owns(&url) => self.complete(&url).await,
            _ => Err(Error::new(ErrorKind::InvalidRequest, "that is not the address at which this login ended")),
        }
    }

    fn owns(&self, url: &Url) -> bool {
        parameter(url, "state") == parameter(&self.address, "state")
            && (parameter(url, "code").is_some() || parameter(url, "error").is_some())
    }

    async fn complete(&self, url: &Url) -> Result<()> {
        let Some(code) = parameter(url, "code") else {
            let reason = [parameter(url, "error"), parameter(url, "error_description")];
            let reason = reason.into_iter().flatten().collect::<Vec<_>>().join(": ");
            return Err(Error::new(ErrorKind::Auth, format!("the login was refused: {reason}")));
        };
        let state = parameter(url, "state").unwrap_or_default();
        let issuer = parameter(url, "iss");
        let exchange = self.authority.manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref());
        exchange.await.map_err(|error| {
            let secret = Known::exactly(self.client.client_secret.as_deref());
            explain(error).map_message(|message| secret.mask(message))
        })?;
        let credentials = self.authority.credentials.load().await.map_err(explain)?;
        let grant = Grant {
            url: self.server.to_string(),
            challenge: self.challenge.clone(),
            client_secret: self.client.client_secret.clone().filter(|_| self.oauth.client_id.is_none()),
            wanted_scopes: Vec::new(),
            credentials: credentials.ok_or_else(|| Error::new(ErrorKind::Auth, "the login gave no token"))?,
        };
        self.oauth.store.lock().await?.save(&grant).await
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Login(..)")
    }
}

/// How the server turns away a client without a token. Some do so only when a tool is called.
async fn refusal_of(server: &McpServer) -> Result<Option<Refusal>> {
    let probe = Arc::new(Probe::default());
    let outcome = server.clone().with_tokens(probe.clone()).connect().await;
    match (outcome, probe.0.get()) {
        (Ok(connection), _) => connection.close().await,
        (Err(error), None) => return Err(error),
        (Err(_), Some(_)) => {}
    }
    Ok(probe.0.get().cloned())
}

#[derive(Default)]
struct Probe(OnceLock<Refusal>);

#[async_trait]
impl TokenSource for Probe {
    async fn token(&self) -> Result<Option<Secret>> {
        Ok(None)
    }

    async fn replace(&self, refusal: &Refusal) -> Result<Option<Secret>> {
        self.0.get_or_init(|| refusal.clone());
        Ok(None)
    }
}

/// Unless the scopes are set, a new login keeps the rights of the last, and adds those that the server has missed.
async fn scopes(oauth: &OAuth, authority: &Authority, url: &Url) -> BTreeSet<String> {
    if !oauth.scopes.is_empty() {
        return oauth.scopes.iter().cloned().collect();
    }
    let mut scopes = BTreeSet::from_iter(authority.manager.select_initial_scopes(&[]).await);
    let metadata = &authority.found.metadata;
    if let Ok(Some(last)) = oauth.store.load(url.as_str()).await
        && last.credentials.issuer.as_ref() == Some(metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint))
    {
        scopes.extend(last.credentials.granted_scopes);
        scopes.extend(last.wanted_scopes);
    }
    scopes
}

/// The client to log in as: the given one, a metadata document's, or else a newly registered one.
async fn identify(
    oauth: &OAuth,
    authority: &mut Authority,
    redirect: &str,
    scopes: &[&str],
) -> Result<OAuthClientConfig> {
    let metadata = &authority.found.metadata;
    let takes_documents = metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
    let document = oauth.client_metadata_url.as_ref().filter(|_| takes_documents);
    if let Some(id) = oauth.client_id.as_ref().or(document) {
        let mut client = OAuthClientConfig::new(id, redirect);
        client.client_secret = oauth.client_secret.as_ref().map(|secret| secret.expose().into());
        authority.manager.configure_client(client.clone()).map_err(explain)?;
        return Ok(client);
    }
    if metadata.registration_endpoint.is_none() {
        let advice = "its authorisation server registers no clients; register one there and set its client id";
        return Err(Error::new(ErrorKind::InvalidConfig, advice));
    }
    authority.manager.register_client("ART", redirect, scopes).await.map_err(explain)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
