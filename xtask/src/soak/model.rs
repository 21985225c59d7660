//! A mock Ollama that gives one synthetic answer after a fixed time.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use serde_json::json;

pub(super) const ANSWER: &str = "hello";

/// Serves until the process ends, and returns the port.
pub(super) fn serve(delay: Duration) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            // A connection ends with an error whenever its worker is killed.
            thread::spawn(move || answer(socket, delay));
        }
    });
    Ok(port)
}

fn answer(socket: TcpStream, delay: Duration) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut socket, response) = (BufReader::new(socket), response());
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
        io::copy(&mut socket.by_ref().take(length), &mut io::sink())?;
        thread::sleep(delay);
        socket.get_mut().write_all(response.as_bytes())?;
    }
}

fn response() -> String {
    let message = |content: &str| json!({"role": "assistant", "content": content});
    let text = json!({"model": "m", "message": message(&format!("ACTION: finish\nRESULT: {ANSWER}\nREASONING: asked")), "done": false});
    let end = json!({"model": "m", "message": message(""), "done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 3});
    let body = format!("{text}\n{end}\n");
    format!("HTTP/1.1 200 OK\r\ncontent-type: application/x-ndjson\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
