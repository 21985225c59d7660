//! The file that holds a login.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use art_core::{Error, ErrorKind, Result, Secret};
use rmcp::transport::StoredCredentials;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A token is replaced this long before it expires, or half-way through a shorter life.
const MARGIN_SECONDS: u64 = 30;
const LOCK_RETRY: Duration = Duration::from_millis(25);

/// What a login leaves behind.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    /// The MCP server that the tokens are for.
    pub(super) url: String,
    /// Its `WWW-Authenticate` header, which leads to the authorisation server.
    pub(super) challenge: Option<String>,
    /// From a registration of our own.
    pub(super) client_secret: Option<String>,
    /// Scopes that the server has missed since, for the next login to ask for.
    #[serde(default)]
    pub(super) wanted_scopes: Vec<String>,
    pub(super) credentials: StoredCredentials,
}

impl Grant {
    pub(super) fn access_token(&self) -> Option<Secret> {
        self.token_field("access_token").as_str().map(Secret::from)
    }

    pub(super) fn refresh_token(&self) -> Option<Secret> {
        self.token_field("refresh_token").as_str().map(Secret::from)
    }

    pub(super) fn expires_soon(&self) -> bool {
        let life = self.token_field("expires_in").as_u64();
        let (Some(life), Some(received)) = (life, self.credentials.token_received_at) else { return false };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        now.saturating_sub(received) >= life - MARGIN_SECONDS.min(life / 2)
    }

    /// Through JSON, since the getters belong to a crate that rmcp does not export.
    fn token_field(&self, name: &str) -> Value {
        json!(self.credentials.token_response)[name].clone()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Store {
    file: PathBuf,
}

/// The right to change the file. The system takes it back if the process dies.
pub(super) struct Locked<'a> {
    store: &'a Store,
    _lock: File,
}

impl Store {
    pub(super) fn new(file: PathBuf) -> Self {
        Self { file }
    }

    /// The login for `url`. The file is only ever replaced whole, so reading needs no lock.
    pub(super) async fn load(&self, url: &str) -> Result<Option<Grant>> {
        let Some(bytes) = self.on_disk("read", |file| unless_missing(fs::read(file))).await? else { return Ok(None) };
        // serde's own message could quote a token.
        let damaged = |_| Error::new(ErrorKind::Auth, format!("the login in {} is damaged", self.file.display()));
        let grant: Grant = serde_json::from_slice(&bytes).map_err(damaged)?;
        Ok(Some(grant).filter(|grant| grant.url == url))
    }

    pub(super) async fn lock(&self) -> Result<Locked<'_>> {
        let lock = self.on_disk("locked", open_lock).await?;
        // Not the blocking call, which would hold a thread for each caller that waits.
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { store: self, _lock: lock }),
                Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
                Err(fs::TryLockError::Error(error)) => return Err(self.failure("locked", &error)),
            }
        }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.file.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&file)).await;
        outcome.map_err(io::Error::other).flatten().map_err(|error| self.failure(verb, &error))
    }

    fn failure(&self, verb: &str, error: &io::Error) -> Error {
        Error::new(ErrorKind::InvalidConfig, format!("the login in {} cannot be {verb}: {error}", self.file.display()))
    }
}

impl Locked<'_> {
    pub(super) async fn save(&self, grant: &Grant) -> Result<()> {
        let text = json!(grant).to_string();
        let replace = move |file: &Path| {
            // It is created with mode 0600.
            let mut new = tempfile::NamedTempFile::new_in(folder_of(file))?;
            new.write_all(text.as_bytes())?;
            new.as_file().sync_all()?;
            new.persist(file)?;
            Ok(())
        };
        self.store.on_disk("written", replace).await
    }

    pub(super) async fn delete(&self) -> Result<bool> {
        Ok(self.store.on_disk("deleted", |file| unless_missing(fs::remove_file(file))).await?.is_some())
    }
}

fn open_lock(file: &Path) -> io::Result<File> {
    let mut folders = DirBuilder::new();
    let mut options = File::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        options.mode(0o600);
    }
    folders.recursive(true).create(folder_of(file))?;
    options.create(true).append(true).read(true).open(file.with_added_extension("lock"))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
