//! Outside Unix, keys are not read during a run.

use std::io;

pub(super) enum Keyboard {}

impl Keyboard {
    pub(super) fn open() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn read(&mut self) -> Vec<u8> {
        match *self {}
    }
}
