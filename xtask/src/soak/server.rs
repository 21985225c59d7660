//! Just enough of an HTTP server for a mock model and for callbacks.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

/// Answers each request's body with what `respond` gives, until the process ends. Returns the port.
pub(super) fn serve(respond: impl Fn(&[u8]) -> String + Send + Sync + 'static) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (port, respond) = (listener.local_addr()?.port(), Arc::new(respond));
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let respond = respond.clone();
            // A connection ends with an error whenever its worker is killed.
            thread::spawn(move || answer(socket, &*respond));
        }
    });
    Ok(port)
}

fn answer(socket: TcpStream, respond: &impl Fn(&[u8]) -> String) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufReader::new(socket);
    loop {
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            if socket.read_line(&mut line)? == 0 {
                return Ok(());
            }
            if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
                length = value.trim().parse().map_err(io::Error::other)?;
            }
        }
        let mut request = vec![0; length];
        socket.read_exact(&mut request)?;
        let body = respond(&request);
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: application/x-ndjson\r\ncontent-length: {}", body.len());
        socket.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    }
}
