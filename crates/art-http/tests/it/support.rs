//! The smallest wire: each frame is a token, and `END` ends the reply.

use art_core::{AdapterOptions, CallOptions, Channel, EventStream, ProviderConfig, Reply, Result};
use art_http::{Decoder, Endpoint, Frame, JsonBody, Output};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

pub(crate) const KEY: &str = "not-a-real/key-1234";
pub(crate) const WHOLE_STREAM: &str = "data: a\n\ndata: END\n\n";

pub(crate) struct Words;

impl Decoder for Words {
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        match frame.data() {
            "END" => out.done(),
            word => out.text(Channel::Response, word),
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        out.text(Channel::Response, &art_http::parse::<Vec<String>>(body)?.concat());
        Ok(())
    }
}

pub(crate) fn at(url: impl Into<String>) -> AdapterOptions {
    AdapterOptions::new().with_base_url(url).with_api_key(KEY)
}

pub(crate) fn endpoint(options: AdapterOptions) -> Result<Endpoint> {
    let config = ProviderConfig::new("acme", "model").with_options(options);
    Endpoint::new(&config, "unused", "/run")?.with_key_header("x-key")?.with_header("x-version", "1")
}

pub(crate) fn streaming() -> CallOptions {
    CallOptions::new("thread", ProviderConfig::new("acme", "model")).with_stream(true)
}

pub(crate) async fn open(options: AdapterOptions) -> Result<EventStream> {
    let call = streaming();
    endpoint(options)?.call(&call, JsonBody::new(&call.params().extra), Words).await
}

pub(crate) async fn ask(options: AdapterOptions) -> Result<Reply> {
    open(options).await?.reply().await
}

pub(crate) async fn answering(response: ResponseTemplate) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(response).mount(&server).await;
    server
}

pub(crate) fn redirect(status: u16, location: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).insert_header("location", location)
}

/// Keeps a paused clock from moving on by itself until it is dropped, so that no timer depends on the machine's load.
pub(crate) fn hold_clock() -> impl Sized {
    let (guard, released) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || released.recv());
    guard
}
