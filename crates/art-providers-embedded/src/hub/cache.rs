//! One repository in the Hugging Face cache: `blobs/DIGEST`, `snapshots/COMMIT/FILE` and `refs/REVISION`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use art_core::Result;

use super::{Home, HubName, name::is_commit};
use crate::error::IoContext;

pub(crate) struct Cache {
    root: PathBuf,
    locks: PathBuf,
    revision: String,
}

impl Cache {
    pub(crate) fn new(home: &Home, name: &HubName) -> Self {
        let root = home.downloads.join(name.folder());
        let locks = home.downloads.join(".locks").join(name.folder());
        Self { root, locks, revision: name.revision.clone() }
    }

    /// The commit that the revision stood for when it was last fetched.
    pub(crate) fn commit(&self) -> Option<String> {
        let commit = if is_commit(&self.revision) { self.revision.clone() } else { self.read_ref()? };
        is_commit(&commit).then_some(commit)
    }

    fn ref_path(&self) -> PathBuf {
        self.root.join("refs").join(&self.revision)
    }

    fn read_ref(&self) -> Option<String> {
        Some(fs::read_to_string(self.ref_path()).ok()?.trim().into())
    }

    pub(crate) fn remember(&self, commit: &str) -> Result<()> {
        if self.commit().as_deref() == Some(commit) {
            return Ok(());
        }
        put_in_place(&self.ref_path(), |draft| fs::write(draft, commit))
    }

    pub(crate) fn snapshot(&self, commit: &str) -> PathBuf {
        self.root.join("snapshots").join(commit)
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn blob(&self, digest: &str) -> PathBuf {
        self.root.join("blobs").join(digest)
    }

    pub(super) fn partial_blob(&self, digest: &str) -> PathBuf {
        self.blob(digest).with_extension("incomplete")
    }

    pub(super) fn blob_lock(&self, digest: &str) -> PathBuf {
        self.locks.join(digest).with_extension("lock")
    }

    /// Makes a blob appear in a snapshot under its file's name.
    pub(super) fn link(&self, commit: &str, name: &str, digest: &str) -> Result<()> {
        put_in_place(&self.snapshot(commit).join(name), |draft| {
            #[cfg(unix)]
            {
                let up = "../".repeat(name.split('/').count() + 1);
                if std::os::unix::fs::symlink(format!("{up}blobs/{digest}"), draft).is_ok() {
                    return Ok(());
                }
            }
            fs::hard_link(self.blob(digest), draft).or_else(|_| fs::copy(self.blob(digest), draft).map(drop))
        })
    }
}

pub(crate) fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).cannot("create", parent))
}

/// Creates `path` by renaming, so that another process sees it whole or not at all.
fn put_in_place(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    create_parent(path)?;
    let draft = path.with_added_extension(format!("{:016x}", fastrand::u64(..)));
    let result = create(&draft).and_then(|()| fs::rename(&draft, path));
    let _ = fs::remove_file(&draft);
    result.cannot("create", path)
}
