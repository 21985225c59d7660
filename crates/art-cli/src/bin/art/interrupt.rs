//! Turns Ctrl-C and termination into cancellation.

use art_core::CancelToken;
use tokio::task::JoinHandle;

use crate::{exit::Exit, terminal};

/// While it lives, the first signal cancels its token and a second ends the process at once.
pub(crate) struct Interrupt {
    pub(crate) token: CancelToken,
    listener: JoinHandle<()>,
}

impl Interrupt {
    pub(crate) fn listen() -> Self {
        let token = CancelToken::new();
        let cancels = token.clone();
        let listener = tokio::spawn(async move {
            tokio::select! {
                Ok(()) = tokio::signal::ctrl_c() => cancels.cancel(),
                () = termination().cancelled() => cancels.cancel(),
            }
            if tokio::signal::ctrl_c().await.is_ok() {
                terminal::live::end();
                std::process::exit(Exit::Interrupted as i32);
            }
        });
        Self { token, listener }
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

/// Cancelled for good once the process has been told to end.
pub(crate) fn termination() -> &'static CancelToken {
    static TOKEN: std::sync::LazyLock<CancelToken> = std::sync::LazyLock::new(|| {
        #[cfg(unix)]
        if let Ok(mut signal) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
            tokio::spawn(async move {
                if signal.recv().await.is_some() {
                    TOKEN.cancel();
                }
            });
        }
        CancelToken::new()
    });
    &TOKEN
}
