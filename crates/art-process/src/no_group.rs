//! For systems without process groups.

use std::io;

use tokio::process::Command;

use crate::IfOrphaned;

/// There is none on this system.
#[derive(Debug)]
pub enum ProcessGroup {}

impl ProcessGroup {
    /// Always fails.
    pub fn around(_: &mut Command, _: IfOrphaned) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Cannot be called.
    pub fn terminate(&self) {}

    /// Cannot be called.
    pub fn kill(&self) {}
}
