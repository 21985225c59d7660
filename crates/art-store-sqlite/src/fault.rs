//! What can go wrong, and the words for it.

use std::{io, path::Path};

use art_core::{Error, ErrorKind};
use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Core(#[from] Error),
    #[error("it is a database of another program; choose another file")]
    Foreign,
    #[error("it has format {found} and this release reads up to format {newest}; upgrade ART")]
    Newer { found: i64, newest: usize },
    #[error("{0}")]
    Damaged(String),
    #[error("the file was deleted or moved while it was open; put it back or start again")]
    Gone,
}

impl Fault {
    pub(crate) fn is_busy(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed)
            ),
            Self::Io(error) => error.kind() == io::ErrorKind::WouldBlock,
            _ => false,
        }
    }

    fn needs_upgrade(&self) -> bool {
        match self {
            Self::Core(error) => error.needs_upgrade(),
            other => matches!(other, Self::Newer { .. }),
        }
    }

    /// `action` completes "cannot … the journal".
    pub(crate) fn into_error(self, action: &str, path: &Path) -> Error {
        match self {
            // A conflict or a busy thread is the port's own answer, and no fault of the file.
            Self::Core(error) if error.kind() != ErrorKind::Storage => error,
            fault => {
                let advice = fault.advice().map(|advice| format!("; {advice}")).unwrap_or_default();
                let message = format!("cannot {action} the journal {}: {fault}{advice}", path.display());
                let error = Error::new(ErrorKind::Storage, message).with_transient(fault.is_busy());
                error.with_needs_upgrade(fault.needs_upgrade()).with_source(fault)
            }
        }
    }

    fn advice(&self) -> Option<&'static str> {
        const DAMAGED: &str = "the file is damaged or is no journal, so restore a backup or move it aside";
        const FULL: &str = "free some space and try again";
        const DENIED: &str = "check the permissions of the file and its folder";
        match self {
            _ if self.is_busy() => Some("another process keeps it locked, so end that one or try again"),
            Self::Damaged(_) => Some(DAMAGED),
            Self::Sqlite(error) => match error.sqlite_error_code()? {
                ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => Some(DAMAGED),
                ErrorCode::DiskFull => Some(FULL),
                ErrorCode::SystemIoFailure => Some("check that the disk works and has free space"),
                ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied => Some(DENIED),
                _ => None,
            },
            Self::Io(error) => match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some(FULL),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Some(DENIED),
                _ => None,
            },
            _ => None,
        }
    }
}
