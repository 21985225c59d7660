//! The first SIGTERM or SIGINT starts the drain, and a second ends the process.

use std::io;

use art_core::{CancelToken, Error, ErrorKind, Result};

const INTERRUPTED: i32 = 130;

pub(crate) fn listen() -> Result<CancelToken> {
    let cannot_listen = |error| Error::new(ErrorKind::Other, format!("cannot listen for signals: {error}"));
    let mut signals = Signals::new().map_err(cannot_listen)?;
    let stop = CancelToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        signals.next().await;
        tracing::info!("finishing the jobs in hand; a second signal leaves them to other workers");
        token.cancel();
        signals.next().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(stop)
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
