//! A loopback HTTP/1.1 server that sends exact chunks, which wiremock cannot. It runs on threads of its own.

#![allow(dead_code, reason = "each crate that includes this uses a part of it")]

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

/// What the server does next in a body.
#[derive(Clone)]
pub(crate) enum Step {
    /// Sends one HTTP chunk.
    Send(Arc<[u8]>),
    Pause(Duration),
    /// Sends nothing more until the client leaves.
    Stall,
    /// Closes the connection in the middle of the body.
    Break,
}

impl Step {
    pub(crate) fn send(bytes: impl AsRef<[u8]>) -> Self {
        Self::Send(bytes.as_ref().into())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Script {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) steps: Vec<Step>,
}

impl Script {
    pub(crate) fn ok(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { status: 200, headers: Vec::new(), steps: steps.into_iter().collect() }
    }
}

/// Answers every request with its current script.
pub(crate) struct Server {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    script: Mutex<Script>,
    last_body: Mutex<Vec<u8>>,
    connections: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Server {
    pub(crate) fn start(script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { script: script.into(), ..State::default() });
        let server = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.is_stopped.load(SeqCst)) {
                state.connections.fetch_add(1, SeqCst);
                let state = state.clone();
                thread::spawn(move || serve(&socket, &state));
            }
        });
        server
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn set(&self, script: Script) {
        *self.state.script.lock().unwrap() = script;
    }

    pub(crate) fn last_body(&self) -> Vec<u8> {
        self.state.last_body.lock().unwrap().clone()
    }

    pub(crate) fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut socket: &TcpStream, state: &State) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut requests = BufReader::new(socket);
    loop {
        let body = read_request(&mut requests)?;
        *state.last_body.lock().unwrap() = body;
        let Script { status, headers, steps } = state.script.lock().unwrap().clone();
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        socket.write_all(format!("HTTP/1.1 {status} X\r\n{headers}transfer-encoding: chunked\r\n\r\n").as_bytes())?;
        for step in steps {
            match step {
                Step::Send(bytes) if bytes.is_empty() => {}
                Step::Send(bytes) => {
                    socket.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat())?;
                }
                Step::Pause(length) => thread::sleep(length),
                Step::Stall => return io::copy(&mut requests, &mut io::sink()).map(drop),
                Step::Break => return Ok(()),
            }
        }
        socket.write_all(b"0\r\n\r\n")?;
    }
}

fn read_request(requests: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut length = 0;
    for line in requests.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        } else if line.is_empty() {
            let mut body = Vec::new();
            return requests.take(length).read_to_end(&mut body).map(|_| body);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
