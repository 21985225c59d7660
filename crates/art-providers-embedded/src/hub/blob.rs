//! Downloads one file into the cache: resumed, verified, and by one process at a time.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use art_core::{Error, ErrorKind, Result};
use sha1::Sha1;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{
    Cache,
    cache::create_parent,
    lock,
    remote::{Remote, RemoteFile},
};
use crate::{
    blocking::{self, Abandoned},
    error::IoContext,
    progress::Reporter,
};

const BUFFER_BYTES: usize = 1 << 20;

pub(super) struct Download<'a> {
    pub(super) remote: &'a Remote<'a>,
    pub(super) cache: &'a Cache,
    pub(super) file: &'a RemoteFile,
    /// Told how much of the file is here.
    pub(super) arrived: &'a (dyn Fn(u64) + Sync),
}

impl Download<'_> {
    pub(super) async fn run(&self, report: &Reporter) -> Result<()> {
        let RemoteFile { name, commit, digest, size } = self.file;
        let blob = self.cache.blob(digest);
        let partial = self.cache.partial_blob(digest);
        let _lock = lock(&self.cache.blob_lock(digest), report).await?;
        if !is_whole(&blob, *size) {
            create_parent(&partial)?;
            // What an earlier attempt left may be the damaged part, so it gets one fresh start.
            let resumed = length(&partial) > 0;
            let mut is_right = self.complete(&partial).await?;
            if !is_right && resumed {
                is_right = self.complete(&partial).await?;
            }
            if !is_right {
                let message = format!("{name} did not match its checksum and was discarded; try again");
                return Err(Error::new(ErrorKind::Protocol, message));
            }
            fs::rename(&partial, &blob).cannot("create", &blob)?;
        }
        (self.arrived)(*size);
        self.cache.link(commit, name, digest)
    }

    /// Fetches the rest of `partial`, and tells whether it is right. If not, it is removed.
    async fn complete(&self, partial: &Path) -> Result<bool> {
        let mut furthest = length(partial);
        while furthest < self.file.size || !partial.exists() {
            let outcome = self.append(partial).await;
            // A broken connection is tried again for as long as each try gets further.
            let got_further = length(partial) > furthest;
            furthest = furthest.max(length(partial));
            match outcome {
                Ok(()) => break,
                Err(error) if error.is_transient() && got_further => {}
                Err(error) => return Err(error.map_message(|cause| format!("{cause}; the next try resumes"))),
            }
        }
        let (path, file) = (partial.to_owned(), self.file.clone());
        let is_right = blocking::run(move |abandoned| matches_digest(&path, &file, abandoned)).await?;
        if !is_right {
            fs::remove_file(partial).cannot("remove", partial)?;
        }
        Ok(is_right)
    }

    async fn append(&self, partial: &Path) -> Result<()> {
        let mut response = self.remote.get(self.file, length(partial)).await?;
        let mut done = if response.status() == 206 { length(partial) } else { 0 };
        let mut options = tokio::fs::File::options();
        let file = options.create(true).write(true).append(done > 0).truncate(done == 0).open(partial).await;
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file.cannot("create", partial)?);
        let outcome = loop {
            match response.chunk().await {
                Ok(Some(chunk)) => {
                    writer.write_all(&chunk).await.cannot("write", partial)?;
                    done += chunk.len() as u64;
                    (self.arrived)(done.min(self.file.size));
                }
                Ok(None) if done >= self.file.size => break Ok(()),
                Ok(None) => break Err(Error::new(ErrorKind::Truncated, format!("{} broke off", self.file.name))),
                Err(error) => break Err(error),
            }
            if done > self.file.size {
                break Ok(()); // The checksum refuses it.
            }
        };
        writer.flush().await.cannot("write", partial)?;
        writer.get_ref().sync_all().await.cannot("write", partial)?;
        outcome
    }
}

pub(super) fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

pub(super) fn is_whole(path: &Path, size: u64) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() == size)
}

fn matches_digest(path: &Path, file: &RemoteFile, abandoned: Abandoned<'_>) -> Result<bool> {
    let found = match file.digest.len() {
        64 => hash(Sha256::new(), path, abandoned)?,
        _ => hash(Sha1::new_with_prefix(format!("blob {}\0", file.size)), path, abandoned)?,
    };
    Ok(found == file.digest)
}

fn hash(mut hasher: impl Digest, path: &Path, abandoned: Abandoned<'_>) -> Result<String> {
    let mut file = File::open(path).cannot("open", path)?;
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        abandoned.check()?;
        match file.read(&mut buffer).cannot("read", path)? {
            0 => return Ok(hex(&hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
