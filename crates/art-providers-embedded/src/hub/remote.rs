//! Asks the hub about files. Only its `resolve` route is used, which every mirror has.

use art_core::{Error, ErrorKind, Result};
use art_http::{Fetch, Fetched};

use super::{
    Home, HubName,
    name::{is_commit, is_hex, is_plain_path},
};
use crate::error::malformed;

/// A file as the hub describes it.
#[derive(Clone)]
pub(super) struct RemoteFile {
    pub(super) name: String,
    pub(super) commit: String,
    /// In hex: SHA-256 for a large file, Git's SHA-1 for a small one.
    pub(super) digest: String,
    pub(super) size: u64,
}

pub(super) struct Remote<'a> {
    pub(super) home: &'a Home,
    pub(super) name: &'a HubName,
}

impl Remote<'_> {
    /// `None` if the hub has no such file.
    pub(super) async fn describe(&self, revision: &str, file: &str) -> Result<Option<RemoteFile>> {
        if !is_plain_path(file) {
            return Err(malformed(format!("it names the file `{file}`, which cannot be fetched")));
        }
        let response = self.request(Fetch::head, revision, file).send().await?;
        let response = match response.status() {
            // The hub has said all in its redirect, whatever the storage behind it thinks of HEAD requests.
            _ if response.redirect_header("x-linked-size").is_some() => response,
            404 => return Ok(None),
            _ => successful(response).await?,
        };
        file_in_headers(&response, file).map(Some).ok_or_else(|| {
            Error::new(ErrorKind::Protocol, format!("the hub gave no commit, checksum or size for {file}"))
        })
    }

    /// The file from byte `start` on (status 206), or all of it if the server has no ranges.
    pub(super) async fn get(&self, file: &RemoteFile, start: u64) -> Result<Fetched> {
        let request = self.request(Fetch::get, &file.commit, &file.name);
        let request = if start > 0 { request.with_header("range", &format!("bytes={start}-")) } else { request };
        successful(request.send().await?).await
    }

    fn request(&self, method: fn(&str) -> Fetch, revision: &str, file: &str) -> Fetch {
        let (endpoint, repository) = (&self.home.endpoint, &self.name.repository);
        let url = format!("{endpoint}/{repository}/resolve/{}/{file}", revision.replace('/', "%2F"));
        let mut request = method(&url).with_header("accept-encoding", "identity");
        if let Some(token) = &self.home.token {
            request = request.with_secret_header("authorization", format!("Bearer {}", token.expose()));
        }
        match self.home.idle_timeout {
            Some(timeout) => request.with_idle_timeout(timeout),
            None => request,
        }
    }
}

async fn successful(response: Fetched) -> Result<Fetched> {
    // The hub answers alike for a repository that is private and one that does not exist.
    if let status @ (401 | 403) = response.status() {
        let message =
            format!("the hub refused it ({status}); check the name, and set HF_TOKEN for a private or gated model");
        return Err(Error::new(ErrorKind::Auth, message).with_status(status));
    }
    response.successful().await
}

/// The `x-linked` headers describe a file that lies elsewhere, and the storage's own `etag` is then no checksum.
fn file_in_headers(response: &Fetched, name: &str) -> Option<RemoteFile> {
    let first = |header| response.redirect_header(header).or_else(|| response.header(header));
    let etag = first("x-linked-etag").or_else(|| response.header("etag"))?;
    let digest = etag.trim_start_matches("W/").trim_matches('"').to_ascii_lowercase();
    let size = first("x-linked-size").or_else(|| response.header("content-length"))?.parse().ok()?;
    let commit = first("x-repo-commit").filter(|commit| is_commit(commit))?.into();
    (is_hex(&digest, 40) || is_hex(&digest, 64)).then(|| RemoteFile { name: name.into(), commit, digest, size })
}
