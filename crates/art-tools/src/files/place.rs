//! A file or folder under a root. All access goes through the root's handle, so a link that is swapped in after the
//! path was resolved still cannot lead outside.

use std::{
    ffi::OsString,
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use art_core::CallId;
use cap_std::fs::{Dir, File, FileType, Metadata, OpenOptions};

use super::{MAX_FILE_BYTES, Outcome, nearest};
use crate::roots::Resolved;

const MAX_FOLDER_ENTRIES: usize = 200_000;

#[derive(Clone)]
pub(super) struct Place {
    root: Arc<Dir>,
    /// The root as the model would write it.
    root_shown: Arc<str>,
    /// From the root; it starts with `.`.
    pub(super) path: PathBuf,
    /// As the model would write it.
    pub(super) shown: String,
    /// See [`Resolved::link_note`].
    pub(super) link_note: String,
}

pub(super) struct Entry {
    pub(super) name: OsString,
    pub(super) kind: FileType,
}

impl Place {
    pub(super) fn open(shown: &str, resolved: Resolved) -> Outcome<Self> {
        let root = Dir::open_ambient_dir(&resolved.root, cap_std::ambient_authority())
            .map_err(|error| format!("The folder {} cannot be opened: {error}.", resolved.root.display()))?;
        let path = Path::new(".").iter().chain(&resolved.relative).collect();
        let root_shown = resolved.root_shown().into();
        Ok(Self { root: Arc::new(root), root_shown, path, shown: shown.into(), link_note: resolved.link_note() })
    }

    pub(super) fn root(&self) -> Self {
        self.beside(".".into(), self.root_shown.to_string())
    }

    fn beside(&self, path: PathBuf, shown: String) -> Self {
        Self { root: self.root.clone(), root_shown: self.root_shown.clone(), path, shown, link_note: String::new() }
    }

    pub(super) fn child(&self, name: impl AsRef<Path>) -> Self {
        let name = name.as_ref();
        let shown = match self.shown.trim_end_matches('/') {
            "." => name.display().to_string(),
            parent => format!("{parent}/{}", name.display()),
        };
        self.beside(self.path.join(name), shown)
    }

    /// The folders above, nearest first, up to the root.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = Self> {
        let folders = self.path.ancestors().skip(1).filter(|path| !path.as_os_str().is_empty());
        folders.map(|path| self.beside(path.into(), path.display().to_string()))
    }

    pub(super) fn metadata(&self) -> Outcome<Metadata> {
        self.root.metadata(&self.path).map_err(|error| self.explain(&error))
    }

    /// A folder's entries, sorted by name.
    pub(super) fn entries(&self) -> Outcome<Vec<Entry>> {
        let entries = self.read_entries().map_err(|error| self.explain(&error))?;
        if entries.len() > MAX_FOLDER_ENTRIES {
            return Err(format!("`{}` has more than {MAX_FOLDER_ENTRIES} entries.", self.shown));
        }
        Ok(entries)
    }

    pub(super) fn read_entries(&self) -> io::Result<Vec<Entry>> {
        let listed = self.root.read_dir(&self.path)?.take(MAX_FOLDER_ENTRIES + 1).flatten();
        let mut entries: Vec<_> =
            listed.filter_map(|entry| Some(Entry { name: entry.file_name(), kind: entry.file_type().ok()? })).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Opens an ordinary file, and gives its size.
    pub(super) fn file(&self) -> Outcome<(File, u64)> {
        self.require_ordinary(&self.metadata()?)?;
        let mut options = OpenOptions::new();
        // Opening a pipe that has just replaced the file would wait for a writer.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
        let file = self.root.open_with(&self.path, options.read(true)).map_err(|error| self.explain(&error))?;
        let metadata = file.metadata().map_err(|error| self.explain(&error))?;
        self.require_ordinary(&metadata)?;
        Ok((file, metadata.len()))
    }

    pub(super) fn bytes(&self) -> Outcome<Vec<u8>> {
        let (file, size) = self.file()?;
        let mut bytes = Vec::new();
        if size <= MAX_FILE_BYTES {
            file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| self.explain(&error))?;
        }
        if size.max(bytes.len() as u64) > MAX_FILE_BYTES {
            return Err(format!("`{}` is larger than the limit of {MAX_FILE_BYTES} bytes.", self.shown));
        }
        Ok(bytes)
    }

    /// The file that a write would replace, if there is one and it may be replaced.
    pub(super) fn replaceable(&self) -> Outcome<Option<Metadata>> {
        if self.shown.ends_with('/') {
            return Err(format!("`{}` names a folder. Give the path of a file.", self.shown));
        }
        let existing = match self.root.symlink_metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(|error| self.explain(&error))?,
        };
        self.require_ordinary(&existing)?;
        if existing.permissions().readonly() {
            return Err(format!("`{}` is read-only.", self.shown));
        }
        Ok(Some(existing))
    }

    /// Writes beside the file and renames, so that a reader or a crash finds the old content or the new.
    pub(super) fn replace(&self, content: &[u8]) -> Outcome<()> {
        let existing = self.replaceable()?;
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let draft = folder.join(format!(".art-{}.tmp", CallId::generate()));
        let write = || {
            self.root.create_dir_all(folder)?;
            let mut file = self.root.open_with(&draft, &draft_options(existing.is_some()))?;
            file.write_all(content)?;
            if let Some(existing) = &existing {
                inherit(&file, existing)?;
            }
            file.sync_all()?;
            self.root.rename(&draft, &self.root, &self.path)
        };
        write().map_err(|error| {
            self.root.remove_file(&draft).ok();
            format!("`{}` could not be written and is unchanged: {error}.", self.shown)
        })?;
        // Makes the rename durable, on systems that can sync a folder.
        self.root.open(folder).and_then(|folder| folder.sync_all()).ok();
        Ok(())
    }

    fn require_ordinary(&self, metadata: &Metadata) -> Outcome<()> {
        match &self.shown {
            _ if metadata.is_file() => Ok(()),
            path if metadata.is_dir() => Err(format!("`{path}` is a directory. Give the path of a file.")),
            path => Err(format!("`{path}` is not an ordinary file but a pipe, socket, device or broken link.")),
        }
    }

    pub(super) fn explain(&self, error: &io::Error) -> String {
        match error.kind() {
            ErrorKind::NotFound => format!("`{}` does not exist.{}", self.shown, nearest::hint(self)),
            _ => format!("`{}` cannot be used: {error}.", self.shown),
        }
    }
}

impl Entry {
    pub(super) fn label(&self) -> String {
        format!("{}{}", self.name.display(), if self.kind.is_dir() { "/" } else { "" })
    }
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn draft_options(is_replacement: bool) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    // The file that it replaces may be private.
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, if is_replacement { 0o600 } else { 0o666 });
    options
}

fn inherit(file: &File, from: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use cap_std::fs::MetadataExt;
        // Only root may give a file away, so each is tried alone.
        std::os::unix::fs::fchown(file, None, Some(from.gid())).ok();
        std::os::unix::fs::fchown(file, Some(from.uid()), None).ok();
    }
    file.set_permissions(from.permissions())
}
