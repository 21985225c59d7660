//! What happens between asking for a model and having it.

use std::sync::Arc;

/// A step in getting a model ready. Steps that are not needed are left out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// A download is about to begin.
    #[non_exhaustive]
    DownloadPlanned {
        /// The hub repository.
        model: String,
        /// The size of the files that are missing.
        total_bytes: u64,
        /// How much of that an earlier attempt left.
        resumed_bytes: u64,
        /// Where the files go.
        folder: std::path::PathBuf,
    },
    /// More of the download has arrived.
    #[non_exhaustive]
    Downloading {
        /// Bytes so far, resumed ones included.
        done_bytes: u64,
        /// Bytes in all.
        total_bytes: u64,
    },
    /// Another process is fetching or converting the same model, and this one waits for it.
    Waiting,
    /// More of the one-time conversion to 8-bit weights is done.
    #[non_exhaustive]
    Converting {
        /// Bytes written so far.
        done_bytes: u64,
        /// Bytes in all.
        total_bytes: u64,
    },
    /// The weights are being read into memory.
    Loading,
    /// The model can be called.
    Ready,
}

pub(crate) type Reporter = Arc<dyn Fn(&Progress) + Send + Sync>;
