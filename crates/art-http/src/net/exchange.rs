//! One request and its response, under the silence clocks.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use bytes::Bytes;
use reqwest::{
    Body, Method, Request, Response, StatusCode, Version,
    header::{HeaderMap, LOCATION},
};
use tokio::{task::coop::consume_budget, time::Instant};

use super::{Target, Timeouts, client::Host, clock::Clock, compression::Decompressor, explain, proxy_wants_login};
use crate::failure::{MOST_ERROR_BYTES, RefusalKind, refusal, root_cause};

const MOST_REDIRECTS: usize = 10;
/// A request that is dropped sooner says nothing about its connection.
const SUSPECT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Outgoing<'a> {
    pub(crate) method: Method,
    pub(crate) target: &'a Target,
    pub(crate) headers: &'a HeaderMap,
    /// The headers that may follow a redirect to another host. Without them, such a redirect is an error.
    pub(crate) public_headers: Option<&'a HeaderMap>,
    pub(crate) body: Option<Bytes>,
    pub(crate) timeouts: Timeouts,
}

/// A response whose body is still to be read. Its head is apart, so that an open stream does not keep it.
pub(crate) struct Incoming {
    /// Kept whole, since turning it into a `Body` would box the stream a second time.
    response: Response,
    decompressor: Option<Box<Decompressor>>,
    clock: Clock,
    host: Arc<Host>,
    pub(crate) started: Instant,
}

pub(crate) struct Head {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    /// The headers of the redirects that led here, in order.
    pub(crate) redirects: Vec<HeaderMap>,
}

impl Outgoing<'_> {
    pub(crate) async fn send(&self) -> Result<(Head, Incoming)> {
        let mut moved_to: Option<Box<Target>> = None;
        let mut redirects = Vec::new();
        let mut host = Host::of(self.target)?;
        host.drains.wait_for_one().await;
        let started = Instant::now();
        let mut clock = Clock::start(self.timeouts, started);
        loop {
            let target = moved_to.as_deref().unwrap_or(self.target);
            let mut response = self.hop(&host, target, &mut clock).await?;
            let status = response.status().as_u16();
            let mut headers = std::mem::take(response.headers_mut());
            let Some(next) = self.next_target(target, status, &headers)? else {
                *response.extensions_mut() = Default::default();
                let decompressor = Decompressor::for_body(&mut headers);
                let incoming = Incoming { response, decompressor, clock, host, started };
                return Ok((Head { status, headers, redirects }, incoming));
            };
            if redirects.len() == MOST_REDIRECTS {
                let message = format!("{} redirects more than {MOST_REDIRECTS} times", self.target.public());
                return Err(Error::new(ErrorKind::Protocol, message).with_status(status));
            }
            redirects.push(headers);
            host = Host::of(&next)?;
            moved_to = Some(Box::new(next));
        }
    }

    async fn hop(&self, host: &Host, target: &Target, clock: &mut Clock) -> Result<Response> {
        let mut response = pin!(host.client.execute(self.request(target)));
        // HTTP/2 is only spoken over TLS.
        let mut wait =
            RetireIfAbandoned { host, suspect_from: target.is_https().then(|| Instant::now() + SUSPECT_WAIT) };
        let response = poll_fn(|cx| {
            if let Poll::Ready(response) = response.as_mut().poll(cx) {
                wait.suspect_from = None;
                return Poll::Ready(response.map_err(|error| unreachable_host(target, error)));
            }
            let silence = ready!(clock.poll_expired(cx));
            if target.is_https() {
                host.retire();
            }
            Poll::Ready(Err(silence.map_message(|words| format!("no answer from {}: {words}", target.origin()))))
        })
        .await?;
        clock.heard_bytes();
        tracing::debug!(url = target.public(), status = response.status().as_u16(), "response");
        Ok(response)
    }

    fn request(&self, target: &Target) -> Request {
        let mut request = Request::new(self.method.clone(), target.url().clone());
        let headers = if target.origin() == self.target.origin() { Some(self.headers) } else { self.public_headers };
        *request.headers_mut() = headers.cloned().unwrap_or_default();
        *request.body_mut() = self.body.clone().map(Body::from);
        request
    }

    fn next_target(&self, from: &Target, status: u16, headers: &HeaderMap) -> Result<Option<Target>> {
        if !matches!(status, 301..=303 | 307 | 308) {
            return Ok(None);
        }
        let refuse = |kind, words: &str| Error::new(kind, format!("{} {words}", from.public())).with_status(status);
        let location = headers.get(LOCATION).and_then(|location| from.url().join(location.to_str().ok()?).ok());
        let next = location.ok_or_else(|| refuse(ErrorKind::Protocol, "redirects to no valid address"))?;
        let next = Target::new(next)?;
        let advice = if self.public_headers.is_none() && next.origin() != from.origin() {
            "another host, where the key is not sent; if you trust it, make it the base URL"
        } else if from.is_https() && !next.is_https() {
            "which is not encrypted"
        } else if self.body.is_some() && status < 307 {
            "in a way that drops the request's body; correct the base URL"
        } else {
            return Ok(Some(next));
        };
        Err(refuse(ErrorKind::InvalidConfig, &format!("redirects to {}, {advice}", next.public())))
    }
}

/// Retires a host whose answer the caller stops waiting for, as a deadline shorter than the idle timeout does.
struct RetireIfAbandoned<'a> {
    host: &'a Host,
    suspect_from: Option<Instant>,
}

impl Drop for RetireIfAbandoned<'_> {
    fn drop(&mut self) {
        if self.suspect_from.is_some_and(|from| from <= Instant::now()) {
            self.host.retire();
        }
    }
}

fn unreachable_host(target: &Target, error: reqwest::Error) -> Error {
    let (origin, error) = (target.origin(), error.without_url());
    if let Some(explained) = explain(target, &error) {
        return explained.with_source(error);
    }
    let message = if error.is_connect() {
        format!("cannot connect to {origin}: {}; check the address, and that the server is running", root_cause(&error))
    } else {
        format!("the request to {origin} failed: {}", root_cause(&error))
    };
    Error::new(ErrorKind::Connection, message).with_source(error)
}

impl Incoming {
    /// The next bytes of the body, decompressed if need be.
    pub(crate) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let Some(mut decompressor) = self.decompressor.take() else { return self.poll_sent_chunk(cx) };
        let piece = self.poll_decompressed(&mut decompressor, cx);
        self.decompressor = Some(decompressor);
        piece
    }

    fn poll_decompressed(
        &mut self,
        decompressor: &mut Decompressor,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>>> {
        // One chunk can stand for so much that other tasks, and the clock, must get a turn in between.
        while pin!(consume_budget()).poll(cx).is_ready() {
            if let Some(piece) = decompressor.next_piece()? {
                self.clock.heard_bytes();
                return Poll::Ready(Ok(Some(piece)));
            }
            match ready!(self.poll_sent_chunk(cx))? {
                Some(chunk) => decompressor.feed(chunk),
                None => return Poll::Ready(decompressor.finish().map(|()| None)),
            }
        }
        self.clock.poll_expired(cx).map(Err)
    }

    fn poll_sent_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        // The future holds no state, so a new one for each poll loses nothing.
        let Poll::Ready(chunk) = pin!(self.response.chunk()).poll(cx) else {
            let silence = ready!(self.clock.poll_expired(cx));
            if self.response.version() >= Version::HTTP_2 {
                self.host.retire();
            }
            return Poll::Ready(Err(silence));
        };
        self.clock.heard_bytes();
        Poll::Ready(chunk.map_err(|error| {
            let error = error.without_url();
            let message = format!("the connection broke before the reply was complete: {}", root_cause(&error));
            Error::new(ErrorKind::Truncated, message).with_source(error)
        }))
    }

    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    pub(crate) fn heard_output(&mut self) {
        self.clock.heard_output();
    }

    /// The error that a response with a failure status stands for. A body that breaks off is used as far as it came.
    pub(crate) async fn into_refusal(mut self, target: &Target, head: &Head, refusal_kind: RefusalKind) -> Error {
        if head.status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return proxy_wants_login(target);
        }
        let mut body = Vec::new();
        while body.len() < MOST_ERROR_BYTES {
            match self.chunk().await {
                Ok(Some(chunk)) => body.extend_from_slice(&chunk[..chunk.len().min(MOST_ERROR_BYTES - body.len())]),
                Err(unreadable) if body.is_empty() && unreadable.kind() == ErrorKind::Protocol => {
                    return refusal(head.status, &head.headers, unreadable.message(), refusal_kind);
                }
                Ok(None) | Err(_) => break,
            }
        }
        refusal(head.status, &head.headers, &String::from_utf8_lossy(&body), refusal_kind)
    }

    /// Gives the connection back once the rest of the body has come.
    pub(crate) fn release(self, now: Instant) {
        if self.response.version() < Version::HTTP_2 {
            self.host.drains.start(self.response.into(), now);
        }
    }
}
