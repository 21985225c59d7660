//! A loopback proxy that keeps what passes through it, without keys.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::http::{self, Response};

const MOST_REQUEST_BYTES: u64 = 64 << 20;
const LONGEST_KEPT_TEXT: usize = 8 << 10;
const KEY_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];
const HOP_HEADERS: [&str; 4] = ["host", "connection", "content-length", "accept-encoding"];

/// It serves one request at a time, and runs until the process ends.
pub(super) struct Proxy {
    url: String,
    exchanges: Receiver<Value>,
}

impl Proxy {
    pub(super) fn start(upstream: &str) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (url, upstream) = (format!("http://{}", listener.local_addr()?), upstream.to_owned());
        let (keep, exchanges) = mpsc::channel();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Err(error) = relay(client, &upstream, &keep) {
                    eprintln!("warning: the proxy lost a request: {error:#}");
                }
            }
        });
        Ok(Self { url, exchanges })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// The exchanges since the last time.
    pub(super) fn take(&self) -> Vec<Value> {
        self.exchanges.try_iter().collect()
    }
}

fn relay(mut client: TcpStream, upstream: &str, keep: &Sender<Value>) -> Result<()> {
    let request = Request::read(BufReader::new((&client).take(MOST_REQUEST_BYTES)))?;
    let passed = request.headers.iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()));
    let headers: Vec<_> = passed.map(|(name, value)| format!("{name}: {value}")).collect();
    let url = format!("{upstream}{}", request.target);
    let response = http::send(&request.method, &url, &headers, &request.body)?;
    keep.send(request.exchange(&response)?)?;

    let Response { status, content_type, body } = response;
    let headers = format!("content-type: {content_type}\r\ncontent-length: {}\r\nconnection: close", body.len());
    write!(client, "HTTP/1.1 {status} \r\n{headers}\r\n\r\n")?;
    Ok(client.write_all(&body)?)
}

struct Request {
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: String,
}

impl Request {
    fn read(mut client: impl BufRead) -> Result<Self> {
        let head: Vec<_> = client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first().context("it is empty")?.split(' ').map(String::from);
        let (method, target) = words.next().zip(words.next()).context("it names no path")?;
        let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
        let headers: Vec<_> = fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let length = headers.iter().find(|(name, _)| name == "content-length").map_or(Ok(0), |(_, it)| it.parse())?;
        let mut body = String::new();
        client.take(length).read_to_string(&mut body)?;
        Ok(Self { method, target, headers, body })
    }

    /// The stored form has no request headers and no query, and no key that either body repeats.
    fn exchange(&self, response: &Response) -> Result<Value> {
        let body = self.without_keys(&self.body);
        let mut body: Value = if body.is_empty() { Value::Null } else { serde_json::from_str(&body)? };
        shorten_texts(&mut body);
        // Latin-1 has a letter for each byte, and keeps the JSON inside a binary stream readable.
        let (field, reply) = match str::from_utf8(&response.body) {
            Ok(text) => ("lines", text.to_owned()),
            Err(_) => ("latin1_lines", response.body.iter().copied().map(char::from).collect()),
        };
        Ok(json!({
            "request": {"method": self.method, "path": self.target.split('?').next(), "body": body},
            "response": {
                "status": response.status,
                "content_type": response.content_type,
                field: self.without_keys(&reply).split_inclusive('\n').collect::<Vec<_>>(),
            },
        }))
    }

    fn without_keys(&self, text: &str) -> String {
        let values = self.headers.iter().filter(|(name, _)| KEY_HEADERS.contains(&name.as_str()));
        let keys = values.map(|(_, value)| value.trim_start_matches("Bearer ")).filter(|key| !key.is_empty());
        keys.fold(text.into(), |text, key| text.replace(key, "[REDACTED]"))
    }
}

/// A prompt that is meant to overflow can run to megabytes, and replaying needs none of it.
fn shorten_texts(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONGEST_KEPT_TEXT => *text = format!("[{} bytes]", text.len()),
        Value::Array(items) => items.iter_mut().for_each(shorten_texts),
        Value::Object(fields) => fields.values_mut().for_each(shorten_texts),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_exchange_holds_no_key() {
        let sent = "POST /chat?key=in-query HTTP/1.1\r\nAuthorization: Bearer sk-1\r\nContent-Length: 12\r\n\r\n{\"a\":\"sk-1\"}";
        let response = Response { status: 401, content_type: "text/plain".into(), body: "bad key:\nsk-1".into() };
        let expected = json!({
            "request": {"method": "POST", "path": "/chat", "body": {"a": "[REDACTED]"}},
            "response": {"status": 401, "content_type": "text/plain", "lines": ["bad key:\n", "[REDACTED]"]},
        });
        assert_eq!(Request::read(sent.as_bytes()).unwrap().exchange(&response).unwrap(), expected);
    }

    #[test]
    fn a_binary_reply_is_kept_byte_for_byte() {
        let request = Request::read(&b"POST /converse-stream HTTP/1.1\r\n\r\n"[..]).unwrap();
        let response = Response { status: 200, content_type: "binary".into(), body: b"\0\xff\n{}".into() };
        assert_eq!(request.exchange(&response).unwrap()["response"]["latin1_lines"], json!(["\0ÿ\n", "{}"]));
    }
}
