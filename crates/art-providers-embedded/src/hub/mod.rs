//! Fetches models from the Hugging Face hub into the cache that its own tools use.

mod blob;
mod cache;
mod home;
mod lock;
mod name;
mod remote;

use art_core::{Error, ErrorKind, Result};
use futures_util::future::try_join_all;

pub(crate) use self::{
    blob::hex,
    cache::Cache,
    home::{Home, expand_tilde},
    lock::lock,
    name::HubName,
};
use self::{
    blob::{Download, is_whole, length},
    remote::{Remote, RemoteFile},
};
use crate::{
    Progress,
    convert::{CONFIG, Config, MAX_TEXT_BYTES, OPTIONAL_FILES, REQUIRED_FILES, SHARD_INDEX, WEIGHTS, weight_files},
    progress::Reporter,
};

pub(crate) struct Hub<'a> {
    remote: Remote<'a>,
    cache: Cache,
    report: &'a Reporter,
}

impl<'a> Hub<'a> {
    pub(crate) fn new(home: &'a Home, name: &'a HubName, report: &'a Reporter) -> Self {
        Self { remote: Remote { home, name }, cache: Cache::new(home, name), report }
    }

    /// Makes the model's snapshot complete, and returns its commit. Without the hub, a complete one will do.
    pub(crate) async fn snapshot(&self) -> Result<String> {
        if self.remote.home.offline {
            let message = "it is not in the cache, and HF_HUB_OFFLINE forbids a download";
            return self.complete_snapshot().ok_or_else(|| Error::new(ErrorKind::NotFound, message));
        }
        match self.fetch().await {
            Err(error) if error.is_transient() => self.complete_snapshot().ok_or(error),
            outcome => outcome,
        }
    }

    fn complete_snapshot(&self) -> Option<String> {
        let commit = self.cache.commit()?;
        let folder = self.cache.snapshot(&commit);
        let needed = match &self.remote.name.gguf_file {
            Some(file) => vec![file.clone()],
            None => [weight_files(&folder).ok()?, REQUIRED_FILES.map(String::from).into()].concat(),
        };
        needed.iter().all(|file| folder.join(file).exists()).then_some(commit)
    }

    async fn fetch(&self) -> Result<String> {
        let HubName { revision, gguf_file, .. } = self.remote.name;
        let first = self.require(revision, gguf_file.as_deref().unwrap_or(CONFIG)).await?;
        let commit = first.commit.clone();
        let files = if gguf_file.is_some() { vec![first] } else { self.checkpoint_files(&first).await? };
        self.download(&files).await?;
        self.cache.remember(&commit)?;
        Ok(commit)
    }

    /// The files to fetch, once the configuration has shown that the model can run.
    async fn checkpoint_files(&self, config: &RemoteFile) -> Result<Vec<RemoteFile>> {
        let (commit, folder) = (&config.commit, self.cache.snapshot(&config.commit));
        self.download_unannounced(config).await?;
        Config::read(&folder)?;

        let optional = try_join_all(OPTIONAL_FILES.map(|name| self.remote.describe(commit, name))).await?;
        let mut files: Vec<_> = optional.into_iter().flatten().collect();
        let mut required: Vec<_> = REQUIRED_FILES.map(String::from).into();
        if self.remote.describe(commit, WEIGHTS).await?.is_none()
            && let Some(index) = self.remote.describe(commit, SHARD_INDEX).await?
        {
            self.download_unannounced(&index).await?;
        }
        required.extend(weight_files(&folder)?);
        for name in required {
            files.push(self.require(commit, &name).await?);
        }
        Ok(files)
    }

    async fn require(&self, revision: &str, file: &str) -> Result<RemoteFile> {
        self.remote.describe(revision, file).await?.ok_or_else(|| {
            let advice = "name a repository with safetensors weights, or a file as owner/name/FILE.gguf";
            Error::new(ErrorKind::NotFound, format!("the hub has no {file} for it at `{revision}`; {advice}"))
        })
    }

    /// For the small files that say what else is needed.
    async fn download_unannounced(&self, file: &RemoteFile) -> Result<()> {
        if file.size > MAX_TEXT_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, format!("its {} is over {MAX_TEXT_BYTES} bytes", file.name)));
        }
        Download { remote: &self.remote, cache: &self.cache, file, arrived: &|_| {} }.run(self.report).await
    }

    async fn download(&self, files: &[RemoteFile]) -> Result<()> {
        let (present, missing): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| is_whole(&self.cache.blob(&file.digest), file.size));
        present.iter().try_for_each(|file| self.cache.link(&file.commit, &file.name, &file.digest))?;
        if missing.is_empty() {
            return Ok(());
        }
        let total_bytes = missing.iter().map(|file| file.size).fold(0, u64::saturating_add);
        let resumed = |file: &RemoteFile| length(&self.cache.partial_blob(&file.digest)).min(file.size);
        let mut resumed_bytes = missing.iter().map(|file| resumed(file)).sum();
        let (model, folder) = (self.remote.name.repository.clone(), self.cache.root().into());
        (self.report)(&Progress::DownloadPlanned { model, total_bytes, resumed_bytes, folder });

        let mut finished_bytes = 0;
        for file in missing {
            resumed_bytes = u64::saturating_sub(resumed_bytes, resumed(file));
            let others = finished_bytes + resumed_bytes;
            let arrived = |bytes: u64| {
                (self.report)(&Progress::Downloading { done_bytes: total_bytes.min(others + bytes), total_bytes });
            };
            Download { remote: &self.remote, cache: &self.cache, file, arrived: &arrived }.run(self.report).await?;
            finished_bytes += file.size;
        }
        Ok(())
    }
}
