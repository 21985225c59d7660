//! Long work off the async threads, which ends when nobody waits for it.

use art_core::{Error, ErrorKind, Result};
use tokio::sync::oneshot;

use crate::error::internal;

/// Asked between pieces of work; true once the result is no longer wanted.
#[derive(Clone, Copy)]
pub(crate) struct Abandoned<'a>(pub(crate) &'a (dyn Fn() -> bool + Sync));

impl Abandoned<'_> {
    pub(crate) fn check(self) -> Result<()> {
        if (self.0)() { Err(Error::new(ErrorKind::Other, "the call was dropped")) } else { Ok(()) }
    }
}

/// Runs `work` on a blocking thread. Dropping the future makes its [`Abandoned`] true.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(Abandoned<'_>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    let task = tokio::task::spawn_blocking(move || {
        let result = work(Abandoned(&|| sender.is_closed()));
        let _ = sender.send(result);
    });
    task.await.map_err(internal)?;
    receiver.await.map_err(internal)?
}
