//! Fetches models from the Hugging Face hub into the cache that its own tools use.

mod blob;
mod cache;
mod home;
mod lock;
mod name;
mod remote;

use std::path::Path;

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
    convert::{CONFIG, MAX_TEXT_BYTES, SHARD_INDEX, WEIGHTS, weight_files},
    progress::Reporter,
};

/// The files of one kind of model, beside its weights.
pub(crate) struct Layout {
    pub(crate) required: &'static [&'static str],
    pub(crate) optional: &'static [&'static str],
    /// Given a folder with `config.json` alone, refuses a model that cannot run.
    pub(crate) check_config: fn(&Path) -> Result<()>,
    /// What to do if the hub lacks a required file.
    pub(crate) advice: &'static str,
}

impl Layout {
    fn required_with_weights(&self, folder: &Path) -> Result<Vec<String>> {
        Ok(self.required.iter().map(|&name| name.into()).chain(weight_files(folder)?).collect())
    }
}

pub(crate) struct Hub<'a> {
    layout: &'a Layout,
    remote: Remote<'a>,
    cache: Cache,
    report: &'a Reporter,
}

impl<'a> Hub<'a> {
    pub(crate) fn new(home: &'a Home, name: &'a HubName, layout: &'a Layout, report: &'a Reporter) -> Self {
        Self { layout, remote: Remote { home, name }, cache: Cache::new(home, name), report }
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

    pub(crate) fn complete_snapshot(&self) -> Option<String> {
        let commit = self.cache.commit()?;
        let folder = self.cache.snapshot(&commit);
        let needed = match &self.remote.name.gguf_file {
            Some(file) => vec![file.clone()],
            None => self.layout.required_with_weights(&folder).ok()?,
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
        let commit = &config.commit;
        let folder = self.cache.snapshot(&config.commit);
        self.download_unannounced(config).await?;
        (self.layout.check_config)(&folder)?;

        let optional = self.layout.optional.iter().map(|name| self.remote.describe(commit, name));
        let optional = try_join_all(optional).await?;
        let mut files: Vec<_> = optional.into_iter().flatten().collect();
        if self.remote.describe(commit, WEIGHTS).await?.is_none()
            && let Some(index) = self.remote.describe(commit, SHARD_INDEX).await?
        {
            self.download_unannounced(&index).await?;
        }
        for name in self.layout.required_with_weights(&folder)? {
            files.push(self.require(commit, &name).await?);
        }
        Ok(files)
    }

    async fn require(&self, revision: &str, file: &str) -> Result<RemoteFile> {
        self.remote.describe(revision, file).await?.ok_or_else(|| {
            let advice = self.layout.advice;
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
        let model = self.remote.name.repository.clone();
        let folder = self.cache.root().into();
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
