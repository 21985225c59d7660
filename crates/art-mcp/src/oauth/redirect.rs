//! The loopback address that a browser comes back to.

use std::net::{Ipv4Addr, SocketAddr};

use art_core::{Error, ErrorKind, Result};
use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

const MAX_REQUEST_BYTES: u64 = 64 << 10;

pub(super) struct Listener {
    socket: TcpListener,
    local: SocketAddr,
}

/// A browser that waits for its page.
pub(super) struct Visit {
    pub(super) url: Url,
    browser: TcpStream,
}

impl Listener {
    pub(super) async fn bind(port: u16) -> Result<Self> {
        let failed =
            |error| Error::new(ErrorKind::InvalidConfig, format!("cannot listen on 127.0.0.1:{port}: {error}"));
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        Ok(Self { local: socket.local_addr().map_err(failed)?, socket })
    }

    pub(super) fn address(&self) -> String {
        format!("http://{}/callback", self.local)
    }

    /// The first visit that `is_awaited`. Browsers also ask for icons, and open connections that they never use.
    pub(super) async fn visit(&self, is_awaited: impl Fn(&Url) -> bool) -> Result<Visit> {
        let mut arriving = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.socket.accept() => {
                    let failed = |error| Error::new(ErrorKind::Connection, format!("cannot wait for the browser: {error}"));
                    arriving.push(Visit::read(accepted.map_err(failed)?.0));
                }
                Some(arrived) = arriving.next() => match arrived {
                    Some(visit) if is_awaited(&visit.url) => return Ok(visit),
                    Some(visit) => visit.send("404 Not Found", "This address belongs to no open login.").await,
                    None => {}
                },
            }
        }
    }
}

impl Visit {
    async fn read(mut browser: TcpStream) -> Option<Self> {
        let mut lines = BufReader::new((&mut browser).take(MAX_REQUEST_BYTES)).lines();
        let request = lines.next_line().await.ok()??;
        // Closing a connection with unread headers would reset it.
        while lines.next_line().await.ok().flatten().is_some_and(|header| !header.is_empty()) {}
        let url = Url::parse(&format!("http://127.0.0.1{}", request.split(' ').nth(1)?)).ok()?;
        Some(Self { url, browser })
    }

    pub(super) async fn reply(self, is_logged_in: bool) {
        if is_logged_in {
            self.send("200 OK", "You are logged in, and can close this page.").await;
        } else {
            self.send("400 Bad Request", "The login failed. The program that began it says why.").await;
        }
    }

    async fn send(mut self, status: &str, text: &str) {
        let headers = format!("content-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
        self.browser.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes()).await.ok();
    }
}
