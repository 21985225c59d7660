//! What can go wrong, and whether waiting may help.

use std::{error::Error as _, io};

use art_core::{Error, ErrorKind};

/// The SQLSTATE classes and codes of a broken connection, a deadlock, a full disk or pool, a shutdown, a failing disk,
/// a standby that is not yet promoted, an expired session and a lock's timeout.
const TRANSIENT_STATES: [&str; 8] = ["08", "40", "53", "57", "58", "25006", "25P03", "55P03"];

pub(crate) fn storage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Storage, message)
}

pub(crate) fn bad_url(cause: &str) -> Error {
    let form = "postgres://USER[:PASSWORD]@HOST[:PORT]/DATABASE[?OPTION=VALUE&...]";
    Error::new(ErrorKind::InvalidConfig, format!("the PostgreSQL URL is not valid ({cause}); write {form}"))
}

pub(crate) fn silence() -> Error {
    storage("the server does not answer").with_transient(true)
}

/// It leaves out the server's detail, which may quote a record.
pub(crate) fn from_driver(error: tokio_postgres::Error) -> Error {
    if let Some(refusal) = error.as_db_error() {
        let state = refusal.code().code();
        let is_transient = TRANSIENT_STATES.iter().any(|transient| state.starts_with(transient));
        return storage(format!("{} (SQLSTATE {state})", refusal.message())).with_transient(is_transient);
    }
    let Some(cause) = error.source() else { return storage(error.to_string()).with_transient(error.is_closed()) };
    // A refused certificate is invalid data.
    let is_transient =
        cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData);
    storage(format!("{error}: {cause}")).with_transient(is_transient)
}
