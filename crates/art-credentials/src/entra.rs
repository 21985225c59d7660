//! Microsoft Entra's tokens for Azure's model services.

use std::{sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Result, async_trait};
use azure_core::{
    Bytes,
    credentials::TokenCredential,
    http::{AsyncRawResponse, ClientOptions, HttpClient, Request, RetryOptions, Transport, headers::Headers},
};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions, DeveloperToolsCredential,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};

use crate::{
    Bearer, Token,
    finding::{failure, variable},
    http,
};

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const SECRET: &str = "AZURE_CLIENT_SECRET";
const FEDERATED: &str = "AZURE_FEDERATED_TOKEN_FILE";
const HOSTED: &str = "IDENTITY_ENDPOINT";
/// The library would try for over a minute where there is no such service.
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);
const MISSING: &str = "no Azure credentials were found; set AZURE_OPENAI_API_KEY, or run `az login`, or set \
    AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET";

/// Finds Entra's access tokens for Azure OpenAI and Foundry.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entra;

impl Entra {
    /// Tokens for the first of: the process's `AZURE_CLIENT_SECRET`, a workload identity, an app's managed identity,
    /// the login of `az` or `azd`, and the machine's managed identity. `AZURE_TOKEN_CREDENTIALS=dev` takes only the
    /// login, and `prod` all but the login.
    pub fn from_env() -> Bearer {
        Bearer::new(fetch)
    }

    /// The variable that decides what [`from_env`](Self::from_env) uses, if one does.
    #[doc(hidden)]
    pub fn source() -> Option<String> {
        [SECRET, FEDERATED, HOSTED]
            .into_iter()
            .find(|name| !is_limited_to("dev") && variable(name).is_some())
            .map(Into::into)
    }
}

fn is_limited_to(choice: &str) -> bool {
    variable("AZURE_TOKEN_CREDENTIALS").is_some_and(|value| value.eq_ignore_ascii_case(choice))
}

/// Each credential is used once, so that its own cache never gives back a token that was refused.
async fn fetch() -> Result<Token> {
    let Some(source) = Entra::source() else { return from_login_or_machine().await };
    let token = match source.as_str() {
        SECRET => token_of(client_secret()?).await,
        FEDERATED => token_of(workload_identity()).await,
        _ => token_of(managed_identity()).await,
    };
    token.map_err(|error| failure(&format!("Entra gave no token for {source}"), &error))
}

async fn from_login_or_machine() -> Result<Token> {
    let mut missing = Error::new(ErrorKind::Auth, MISSING);
    if !is_limited_to("prod") {
        match token_of(DeveloperToolsCredential::new(None)).await {
            Ok(token) => return Ok(token),
            Err(error) => missing = missing.with_source(error),
        }
    }
    if is_limited_to("dev") {
        return Err(missing);
    }
    let token = tokio::time::timeout(METADATA_TIMEOUT, token_of(managed_identity())).await;
    token.ok().and_then(Result::ok).ok_or(missing)
}

fn client_secret() -> Result<azure_core::Result<Arc<ClientSecretCredential>>> {
    let needed = |name| variable(name).ok_or_else(|| Error::new(ErrorKind::Auth, format!("{SECRET} needs {name} too")));
    let options = ClientSecretCredentialOptions { client_options: client_options() };
    let (tenant, client) = (needed("AZURE_TENANT_ID")?, needed("AZURE_CLIENT_ID")?);
    Ok(ClientSecretCredential::new(&tenant, client, needed(SECRET)?.into(), Some(options)))
}

fn workload_identity() -> azure_core::Result<Arc<WorkloadIdentityCredential>> {
    let credential_options = ClientAssertionCredentialOptions { client_options: client_options() };
    WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
        credential_options,
        ..Default::default()
    }))
}

fn managed_identity() -> azure_core::Result<Arc<ManagedIdentityCredential>> {
    ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
        user_assigned_id: variable("AZURE_CLIENT_ID").map(UserAssignedId::ClientId),
        client_options: client_options(),
    }))
}

async fn token_of(credential: azure_core::Result<Arc<impl TokenCredential>>) -> azure_core::Result<Token> {
    let token = credential?.get_token(&[SCOPE], None).await?;
    Ok(Token::new(token.token.secret(), token.expires_on.into()))
}

/// ART's own retry decides about another attempt.
fn client_options() -> ClientOptions {
    ClientOptions {
        transport: Some(Transport::new(Arc::new(Client))),
        retry: RetryOptions::none(),
        ..Default::default()
    }
}

#[derive(Debug)]
struct Client;

#[async_trait]
impl HttpClient for Client {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let request = http::Request {
            method: request.method().to_string(),
            url: request.url().to_string(),
            headers: request
                .headers()
                .iter()
                .map(|(name, value)| (name.as_str().into(), value.as_str().into()))
                .collect(),
            body: Bytes::from(request.body()).into(),
        };
        let unsent = |error| azure_core::Error::new(azure_core::error::ErrorKind::Io, error);
        let reply = http::send(request).await.map_err(unsent)?;
        let mut headers = Headers::new();
        for (name, value) in reply.headers {
            headers.insert(name, value);
        }
        Ok(AsyncRawResponse::from_bytes(reply.status.into(), headers, reply.body))
    }
}
