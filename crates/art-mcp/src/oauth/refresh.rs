//! The tokens of a login, replaced once for every caller in every process.

use art_core::{Error, ErrorKind, Result, Secret, async_trait, masking::Known};
use reqwest::Url;
use rmcp::transport::{AuthError, CredentialStore, WWWAuthenticateParams, auth::OAuthClientConfig};

use super::{
    OAuth,
    client::{Authority, explain},
    store::Grant,
};
use crate::{Refusal, TokenSource};

/// It reads the file for each request, so a login or refresh in another process counts at once.
#[derive(Clone)]
pub(super) struct StoredTokens {
    pub(super) oauth: OAuth,
    pub(super) url: String,
}

#[async_trait]
impl TokenSource for StoredTokens {
    async fn token(&self) -> Result<Option<Secret>> {
        let Some(grant) = self.load().await? else { return Ok(None) };
        let token = grant.access_token();
        if !grant.expires_soon() {
            return Ok(token);
        }
        // The old one may still work. If it does not, `replace` tries again and reports the cause.
        Ok(self.successor(token.clone()).await.unwrap_or(token))
    }

    async fn replace(&self, refusal: &Refusal) -> Result<Option<Secret>> {
        let challenge = WWWAuthenticateParams::parse(refusal.challenge.as_deref().unwrap_or_default(), &self.url()?);
        if challenge.is_insufficient_scope() {
            let scopes = challenge.scope.unwrap_or_default();
            self.remember_wanted(&scopes).await?;
            return Err(self.oauth.needs_login(&format!("it needs more rights ({scopes}) than the login gave")));
        }
        // A 403 is no fault of the token's age, and a server that sends no challenge may want a fixed key.
        if refusal.status != 401 || refusal.token.is_none() && refusal.challenge.is_none() {
            return Ok(None);
        }
        self.successor(refusal.token.clone()).await
    }
}

impl StoredTokens {
    async fn load(&self) -> Result<Option<Grant>> {
        let grant = self.oauth.store.load(&self.url).await;
        grant.map_err(|it| if it.kind() == ErrorKind::Auth { self.oauth.needs_login(it.message()) } else { it })
    }

    fn url(&self) -> Result<Url> {
        Url::parse(&self.url).map_err(|error| Error::new(ErrorKind::InvalidConfig, error.to_string()))
    }

    /// In a task of its own: a refresh token may work only once, so a cancelled call must not lose the next one.
    async fn successor(&self, stale: Option<Secret>) -> Result<Option<Secret>> {
        let tokens = self.clone();
        let task = tokio::spawn(async move { tokens.refresh_unless_done(stale).await });
        task.await.map_err(|error| Error::new(ErrorKind::Other, format!("the refresh was cut short: {error}")))?
    }

    async fn refresh_unless_done(&self, stale: Option<Secret>) -> Result<Option<Secret>> {
        let no_login = || self.oauth.needs_login("it needs a login");
        // Checked first, so that nothing is created for a server that was never logged in to.
        self.load().await?.ok_or_else(no_login)?;
        let locked = self.oauth.store.lock().await?;
        let mut grant = self.load().await?.ok_or_else(no_login)?;
        if grant.access_token().as_ref().map(Secret::expose) == stale.as_ref().map(Secret::expose) {
            self.refresh(&mut grant).await.map_err(|error| self.without_secrets(error, &grant))?;
            locked.save(&grant).await?;
        }
        Ok(grant.access_token())
    }

    async fn refresh(&self, grant: &mut Grant) -> Result<()> {
        let expired = || self.oauth.needs_login("its login has expired");
        grant.refresh_token().ok_or_else(expired)?;
        let mut authority = Authority::discover(&self.oauth, &self.url()?, grant.challenge.as_deref()).await?;
        let mut client = OAuthClientConfig::new(&grant.credentials.client_id, &self.url);
        client.client_secret = self.client_secret(grant).map(|secret| secret.expose().into());
        authority.manager.configure_client(client).map_err(explain)?;
        authority.credentials.save(grant.credentials.clone()).await.map_err(explain)?;
        // It sends nothing if the server now names another authorisation server.
        match authority.manager.refresh_token().await {
            Ok(_) => {}
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => return Err(expired()),
            Err(other) => {
                return Err(explain(other).map_message(|it| format!("{it}; try again, or {}", self.oauth.login_advice)));
            }
        }
        grant.credentials = authority.credentials.load().await.map_err(explain)?.ok_or_else(expired)?;
        Ok(())
    }

    fn client_secret(&self, grant: &Grant) -> Option<Secret> {
        if self.oauth.client_id.as_ref() == Some(&grant.credentials.client_id) {
            return self.oauth.client_secret.clone();
        }
        grant.client_secret.as_deref().map(Secret::from)
    }

    /// An authorisation server may quote what it refuses.
    fn without_secrets(&self, error: Error, grant: &Grant) -> Error {
        let secrets = [grant.access_token(), grant.refresh_token(), self.client_secret(grant)];
        let secrets = Known::exactly(secrets.iter().flatten().map(Secret::expose));
        error.map_message(|message| secrets.mask(message))
    }

    async fn remember_wanted(&self, scopes: &str) -> Result<()> {
        let locked = self.oauth.store.lock().await?;
        let Some(mut grant) = self.load().await? else { return Ok(()) };
        grant.wanted_scopes.extend(scopes.split_whitespace().map(String::from));
        grant.wanted_scopes.sort();
        grant.wanted_scopes.dedup();
        locked.save(&grant).await
    }
}
