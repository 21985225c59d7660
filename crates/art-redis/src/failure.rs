//! What an error of the Redis client means for its caller, and for its socket.

use art_core::{Error, ErrorKind};
use redis::{ConnectionAddr, RedisError};

/// The server cannot take the request just now. An error inside a script has the same code.
const UNABLE: &[&str] = &["BUSY", "LOADING", "MISCONF", "NOREPLICAS", "NOSCRIPT", "OOM", "TRYAGAIN"];
/// The server is no longer the primary, and its name may lead to the new one.
const DEMOTED: &[&str] = &["MASTERDOWN", "READONLY", "UNBLOCKED"];
/// Refusals of a new connection, which reach us without a code of their own.
const UNABLE_TO_CONNECT: &[&str] = &["max number of clients", "Redis is busy", "Redis is loading"];

/// Whether the socket is as good as a new one would be.
pub(crate) fn spares_socket(error: &RedisError) -> bool {
    has_code(error, UNABLE)
}

pub(crate) fn explain(error: &RedisError, address: &ConnectionAddr) -> Error {
    let is_transient = has_code(error, UNABLE) || has_code(error, DEMOTED) || begins_with(error, UNABLE_TO_CONNECT);
    if is_transient {
        Error::new(ErrorKind::Storage, format!("Redis at {address} refuses for now: {error}")).with_transient(true)
    } else if is_refused_login(error) {
        let message = format!("Redis at {address} refused the login; check the user and password in its URL");
        Error::new(ErrorKind::Auth, message)
    } else if error.is_io_error() || error.is_unrecoverable_error() {
        Error::new(ErrorKind::Connection, format!("Redis at {address} cannot be reached: {error}")).with_transient(true)
    } else {
        Error::new(ErrorKind::Storage, format!("Redis at {address} failed: {error}")).with_transient(false)
    }
}

fn is_refused_login(error: &RedisError) -> bool {
    error.kind() == redis::ErrorKind::AuthenticationFailed
        || has_code(error, &["NOAUTH", "WRONGPASS"])
        || begins_with(error, &["Authentication required"])
}

/// A pipeline or transaction has a code for each command that failed.
fn has_code(error: &RedisError, codes: &[&str]) -> bool {
    let replies = error.clone().into_server_errors();
    replies.is_some_and(|replies| replies.iter().any(|(_, reply)| codes.contains(&reply.code())))
}

fn begins_with(error: &RedisError, beginnings: &[&str]) -> bool {
    error.detail().is_some_and(|detail| beginnings.iter().any(|beginning| detail.starts_with(beginning)))
}
