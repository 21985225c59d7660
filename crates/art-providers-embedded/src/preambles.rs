//! Keeps on disk what a model made of a system prompt and its tools, so that another process need not read them.
//!
//! This only saves time. A file that is missing, damaged or cannot be written changes no reply.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, BufReader, BufWriter, Read, Write},
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use art_core::Result;
use sha2::{Digest, Sha256};

use crate::{
    error::IoContext,
    hub::{self, Home},
    llama::Llama,
};

/// Changes with the layout or the arithmetic of the attention cache.
const VERSION: &str = "1";
/// Fewer tokens are read in a moment, and more would take gigabytes.
pub(crate) const KEPT_TOKENS: RangeInclusive<usize> = 128..=4096;
const KEPT_FILES: usize = 8;

pub(crate) struct Preambles {
    folder: PathBuf,
    /// Has been fed what identifies the model.
    identity: Sha256,
}

impl Preambles {
    pub(crate) fn new(home: &Home, model: &Path) -> Result<Self> {
        let place = model.canonicalize().cannot("open", model)?;
        let file = fs::metadata(&place).cannot("open", model)?;
        let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let identity = Sha256::new_with_prefix(format!("{VERSION} {place:?} {} {modified:?}", file.len()));
        Ok(Self { folder: home.conversions.join("prompts"), identity })
    }

    fn path(&self, tokens: &[u32]) -> PathBuf {
        self.folder.join(hub::hex(&self.identity.clone().chain_update(bytemuck::cast_slice(tokens)).finalize()))
    }

    /// Puts the model where it would be after reading `tokens`. A failure may leave it remembering nothing.
    pub(crate) fn restore(&self, model: &mut Llama, tokens: &[u32]) -> io::Result<()> {
        let mut file = BufReader::new(File::open(self.path(tokens))?);
        model.remember(&[]);
        let mut checksum = crc32fast::Hasher::new();
        for part in model.state(tokens.len()) {
            file.read_exact(part)?;
            checksum.update(part);
        }
        let mut expected = [0; 4];
        file.read_exact(&mut expected)?;
        if checksum.finalize().to_le_bytes() != expected {
            return Err(io::ErrorKind::InvalidData.into());
        }
        model.remember(tokens);
        let _ = file.get_ref().set_modified(SystemTime::now());
        Ok(())
    }

    /// The model must have just read `tokens`. Only its owner can read the file.
    pub(crate) fn save(&self, model: &mut Llama, tokens: &[u32]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(&self.folder)?);
        let mut checksum = crc32fast::Hasher::new();
        for part in model.state(tokens.len()) {
            file.write_all(part)?;
            checksum.update(part);
        }
        file.write_all(&checksum.finalize().to_le_bytes())?;
        file.into_inner()?.persist(self.path(tokens))?;
        self.remove_least_used()
    }

    fn remove_least_used(&self) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().collect();
        files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|file| file.modified()).ok()));
        files.iter().skip(KEPT_FILES).try_for_each(|file| fs::remove_file(file.path()))
    }
}
