//! A network between a journal and its server that can fail.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Working,
    /// Nothing passes, and neither side is told. The connections that this strikes stay so for good.
    Silent,
    /// Connections close, as they do when their process dies.
    Closed,
    /// Requests pass, and answers do not.
    Deaf,
}

pub(crate) struct Relay {
    pub(crate) url: String,
    state: watch::Sender<State>,
    has_dropped_answer: Arc<AtomicBool>,
}

impl Relay {
    pub(crate) async fn to(port: u16, schema: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("postgres://postgres@{}/postgres?schema={schema}", listener.local_addr().unwrap());
        let relay = Self { url, state: watch::Sender::new(State::Working), has_dropped_answer: Arc::default() };
        let (state, dropped) = (relay.state.subscribe(), relay.has_dropped_answer.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass(client, port, state.clone(), dropped.clone()));
            }
        });
        relay
    }

    pub(crate) fn set(&self, state: State) {
        self.state.send_replace(state);
    }

    pub(crate) fn has_dropped_answer(&self) -> bool {
        self.has_dropped_answer.load(Ordering::Relaxed)
    }
}

async fn pass(
    mut client: TcpStream,
    port: u16,
    mut state: watch::Receiver<State>,
    dropped: Arc<AtomicBool>,
) -> Option<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    let (mut request, mut answer) = (vec![0; 8192], vec![0; 8192]);
    loop {
        let now = *state.borrow_and_update();
        match now {
            State::Silent => std::future::pending().await,
            State::Closed => return None,
            State::Working | State::Deaf => {}
        }
        tokio::select! {
            biased;
            changed = state.changed() => changed.ok()?,
            read = client.read(&mut request) => server.write_all(&request[..read.ok().filter(|&n| n > 0)?]).await.ok()?,
            read = server.read(&mut answer) => match (read.ok().filter(|&n| n > 0)?, now) {
                (_, State::Deaf) => dropped.store(true, Ordering::Relaxed),
                (length, _) => client.write_all(&answer[..length]).await.ok()?,
            },
        }
    }
}
