//! Google's application default credentials.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, SystemTime},
};

use art_core::{Error, ErrorKind, Result};
use gcp_auth::{ConfigDefaultCredentials, CustomServiceAccount, MetadataServiceAccount, TokenProvider};
use serde::Deserialize;
use tokio::process::Command;

use crate::{
    Bearer, Token,
    finding::{failure, variable},
};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);
/// gcloud does not say how long its token lasts.
const GCLOUD_TOKEN_LIFE: Duration = Duration::from_secs(900);
const MISSING: &str = "no Google credentials were found; run `gcloud auth application-default login`, or set \
    GOOGLE_APPLICATION_CREDENTIALS to a service account's key file";

/// Finds Google Cloud's access tokens.
#[derive(Debug)]
#[non_exhaustive]
pub struct Google;

#[derive(Deserialize)]
struct Summary {
    #[serde(rename = "type")]
    kind: String,
    project_id: Option<String>,
    quota_project_id: Option<String>,
}

impl Google {
    /// Tokens for the first of: the file that the process's `GOOGLE_APPLICATION_CREDENTIALS` names, the login of
    /// `gcloud auth application-default login`, and the machine's service account. `NO_GCE_CHECK=true` skips the last.
    pub fn from_env() -> Bearer {
        Bearer::new(|| async {
            match default_file() {
                Some(file) => from_file(&file).await,
                None => from_metadata().await,
            }
        })
    }

    /// Tokens for a credentials file. Federation and impersonation need the `gcloud` program.
    pub fn from_file(file: impl Into<PathBuf>) -> Bearer {
        let file = file.into();
        Bearer::new(move || {
            let file = file.clone();
            async move { from_file(&file).await }
        })
    }

    /// The file that [`from_env`](Self::from_env) would use.
    #[doc(hidden)]
    pub fn source() -> Option<String> {
        default_file().map(|file| file.display().to_string())
    }

    /// The project that this file names.
    #[doc(hidden)]
    pub fn project() -> Result<Option<String>> {
        let Some(file) = default_file() else { return Ok(None) };
        let (_, summary) = read(&file)?;
        Ok(summary.project_id.or(summary.quota_project_id))
    }
}

fn default_file() -> Option<PathBuf> {
    variable("GOOGLE_APPLICATION_CREDENTIALS").map(Into::into).or_else(|| login_file().filter(|file| file.exists()))
}

fn login_file() -> Option<PathBuf> {
    let folder = if cfg!(windows) { variable("APPDATA")?.into() } else { std::env::home_dir()?.join(".config") };
    Some(folder.join("gcloud/application_default_credentials.json"))
}

fn read(file: &Path) -> Result<(String, Summary)> {
    let lead = format!("the Google credentials file {} cannot be read", file.display());
    let bytes = std::fs::read(file).map_err(|error| failure(&lead, &error))?;
    let json = art_core::decode_text("it", &bytes).map_err(|error| failure(&lead, &error))?;
    // serde's own words could quote the file.
    let summary = serde_json::from_str(&json)
        .map_err(|_| Error::new(ErrorKind::Auth, format!("{lead}: it is not a JSON object with a `type`")))?;
    Ok((json, summary))
}

async fn from_file(file: &Path) -> Result<Token> {
    let (json, summary) = read(file)?;
    let refused = |advice: &str, error| {
        explain(&format!("the Google credentials in {} gave no token ({advice})", file.display()), &error)
    };
    let token = match summary.kind.as_str() {
        "service_account" => {
            let fetch = async { token_of(CustomServiceAccount::from_json(&json)?).await };
            fetch.await.map_err(|error| refused("check that the key is still valid", error))?
        }
        "authorized_user" if login_file().as_deref() == Some(file) => {
            let fetch = async { token_of(ConfigDefaultCredentials::new().await?).await };
            fetch.await.map_err(|error| refused("run `gcloud auth application-default login` again", error))?
        }
        kind => from_gcloud(file, kind).await?,
    };
    Ok(match summary.quota_project_id {
        Some(project) => token.with_header("x-goog-user-project", &project),
        None => token,
    })
}

async fn from_metadata() -> Result<Token> {
    let missing = || Error::new(ErrorKind::Auth, MISSING);
    if variable("NO_GCE_CHECK").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(missing());
    }
    let fetch = async { token_of(MetadataServiceAccount::new().await?).await };
    tokio::time::timeout(METADATA_TIMEOUT, fetch)
        .await
        .map_err(|_| missing())?
        .map_err(|error| missing().with_source(error))
}

/// For the kinds of file that gcp_auth does not read.
async fn from_gcloud(file: &Path, kind: &str) -> Result<Token> {
    let lead = format!("Google credentials of the type `{kind}` need `gcloud`, which");
    let mut gcloud = Command::new(if cfg!(windows) { "gcloud.cmd" } else { "gcloud" });
    gcloud.args(["auth", "application-default", "print-access-token", "--quiet"]);
    gcloud.env("GOOGLE_APPLICATION_CREDENTIALS", file).stdin(Stdio::null()).kill_on_drop(true);
    let output = gcloud.output().await.map_err(|error| failure(&format!("{lead} cannot be started"), &error))?;
    if !output.status.success() {
        return Err(Error::new(
            ErrorKind::Auth,
            format!("{lead} failed: {}", String::from_utf8_lossy(&output.stderr).trim()),
        ));
    }
    Ok(Token::new(String::from_utf8_lossy(&output.stdout).trim(), SystemTime::now() + GCLOUD_TOKEN_LIFE))
}

/// Each provider is used once, so that its own cache never gives back a token that was refused.
async fn token_of(provider: impl TokenProvider) -> Result<Token, gcp_auth::Error> {
    let token = provider.token(&[SCOPE]).await?;
    Ok(Token::new(token.as_str(), token.expires_at().try_into().unwrap_or(SystemTime::UNIX_EPOCH)))
}

fn explain(lead: &str, error: &gcp_auth::Error) -> Error {
    match error {
        gcp_auth::Error::Http(..) | gcp_auth::Error::Other("HTTP request failed", _) => {
            let lead = "Google's token server cannot be reached (no proxy is used for it)";
            Error::new(ErrorKind::Connection, failure(lead, error).message())
        }
        _ => failure(lead, error),
    }
}
