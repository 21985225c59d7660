//! Child processes that do not outlive ART, for the `shell` tool of `art-tools` and the servers of `art-mcp`.
//!
//! This crate is for those two only, and any release may change it.

#[cfg_attr(not(unix), path = "no_group.rs")]
mod group;

#[doc(hidden)]
pub use group::ProcessGroup;

/// The environment variables that a child inherits. None of them holds a secret.
#[doc(hidden)]
pub const HARMLESS_VARIABLES: &[&str] = if cfg!(windows) {
    &["APPDATA", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"]
} else {
    &["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"]
};

/// How a group ends if this process dies without dropping it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum IfOrphaned {
    /// It is killed at once.
    Kill,
    /// It gets `SIGTERM`, and is killed a second later.
    TerminateFirst,
}
