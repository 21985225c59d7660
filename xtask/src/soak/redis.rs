//! Just enough of Redis's protocol, which keeps a client out of this crate's build.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Redis {
    socket: BufReader<TcpStream>,
    unsent: String,
}

impl Redis {
    /// Waits until the server has loaded its data.
    pub(super) fn connect(port: u16) -> Result<Self> {
        let attempt = || {
            let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(PATIENCE))?;
            let mut redis = Self { socket: BufReader::new(socket), unsent: String::new() };
            redis.call(&["DBSIZE"]).map(|_| redis)
        };
        let began = Instant::now();
        loop {
            match attempt() {
                Err(_) if began.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(20)),
                outcome => return outcome.context("redis-server did not start"),
            }
        }
    }

    /// Adds a command to those that the next `receive` sends.
    pub(super) fn send(&mut self, words: &[&str]) {
        self.unsent += &format!("*{}\r\n", words.len());
        self.unsent.extend(words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())));
    }

    pub(super) fn receive(&mut self) -> Result<Value> {
        self.socket.get_mut().write_all(std::mem::take(&mut self.unsent).as_bytes())?;
        let mut line = String::new();
        self.socket.read_line(&mut line)?;
        Ok(match line.trim_end().split_at_checked(1).context("Redis closed the connection")? {
            ("+", text) => text.into(),
            (":", number) => number.parse::<i64>()?.into(),
            ("$" | "*", "-1") => Value::Null,
            ("*", count) => (0..count.parse::<usize>()?).map(|_| self.receive()).collect::<Result<_>>()?,
            ("$", length) => {
                let mut bytes = vec![0; length.parse::<usize>()? + 2];
                self.socket.read_exact(&mut bytes)?;
                String::from_utf8_lossy(&bytes[..bytes.len() - 2]).into()
            }
            (_, error) => bail!("Redis says {error}"),
        })
    }

    pub(super) fn call(&mut self, words: &[&str]) -> Result<Value> {
        self.send(words);
        self.receive()
    }

    pub(super) fn number(&mut self, words: &[&str]) -> Result<usize> {
        Ok(serde_json::from_value(self.call(words)?)?)
    }

    pub(super) fn text(&mut self, words: &[&str]) -> Result<Option<String>> {
        Ok(serde_json::from_value(self.call(words)?)?)
    }

    pub(super) fn texts(&mut self, words: &[&str]) -> Result<Vec<String>> {
        Ok(serde_json::from_value(self.call(words)?)?)
    }
}
