//! Gateways that compress whatever they are asked.

use std::io::Write;

use art_core::{ErrorKind, EventKind};
use art_http::Fetch;
use flate2::{
    Compression,
    write::{DeflateEncoder, GzEncoder, ZlibEncoder},
};
use wiremock::ResponseTemplate;

use crate::{
    server::{Script, Server, Step},
    support::{WHOLE_STREAM, answering, ask, at, endpoint, open},
};

/// The `content-encoding`, and the body.
fn in_each_encoding(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(text.as_bytes()).unwrap();
    let mut bare = DeflateEncoder::new(Vec::new(), Compression::fast());
    bare.write_all(text.as_bytes()).unwrap();
    let (front, back) = text.split_at(text.len() / 2);
    [
        ("gzip", gzip(text)),
        ("GZIP", [gzip(front), gzip(back)].concat()),
        ("deflate", zlib.finish().unwrap()),
        ("deflate", bare.finish().unwrap()),
        ("br", [stored_brotli(text), vec![BROTLI_END]].concat()),
    ]
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

const BROTLI_END: u8 = 0b11;

/// The start of a Brotli stream: one uncompressed block of at most 64 KiB (RFC 7932, section 9.2).
fn stored_brotli(text: &str) -> Vec<u8> {
    let header = (text.len() - 1) << 4 | 1 << 20;
    [&header.to_le_bytes()[..3], text.as_bytes()].concat()
}

fn serving(status: u16, encoding: &str, steps: impl IntoIterator<Item = Step>) -> Server {
    Server::start(Script { status, headers: vec![("content-encoding".into(), encoding.into())], ..Script::ok(steps) })
}

#[tokio::test]
async fn calls_and_downloads_ask_for_no_compression() {
    let server = answering(ResponseTemplate::new(200).set_body_string(WHOLE_STREAM)).await;
    ask(at(server.uri())).await.unwrap();
    Fetch::get(&server.uri()).send().await.unwrap();
    let requests = server.received_requests().await.unwrap();
    assert_eq!(requests.iter().map(|it| &it.headers["accept-encoding"]).collect::<Vec<_>>(), ["identity"; 2]);
}

#[tokio::test]
async fn streams_and_whole_replies_are_read_however_they_are_cut() {
    let word = "ab".repeat(20_000);
    for text in [format!("data: {word}\n\ndata: END\n\n"), format!("[\"{word}\"]")] {
        for (encoding, body) in in_each_encoding(&text) {
            for size in [body.len().div_ceil(1000), body.len()] {
                let server = serving(200, encoding, body.chunks(size).map(Step::send));
                assert!(ask(at(server.url())).await.unwrap().text() == word, "{encoding} by {size}");
                assert!(endpoint(at(server.url())).unwrap().get().await.unwrap() == text, "{encoding} by {size}");
            }
        }
    }
}

#[tokio::test]
async fn an_error_body_is_read() {
    for (encoding, body) in in_each_encoding(r#"{"error": {"code": "insufficient_quota", "message": "No credit"}}"#) {
        let error = ask(at(serving(429, encoding, [Step::send(body)]).url())).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Quota && error.message().contains("No credit"), "{encoding}: {error}");
    }
}

#[tokio::test]
async fn a_token_does_not_wait_for_the_next() {
    for word in ["a".into(), "a".repeat((32 << 10) - 8), "a".repeat(40_000)] {
        let event = format!("data: {word}\n\n");
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(event.as_bytes()).unwrap();
        encoder.flush().unwrap();
        for (encoding, start) in [("gzip", encoder.get_ref()), ("br", &stored_brotli(&event))] {
            let server = serving(200, encoding, [Step::send(start), Step::Stall]);
            let first = open(at(server.url())).await.unwrap().next().await.unwrap();
            assert!(first.into_kind() == EventKind::text(word.as_str()), "{encoding}");
        }
    }
}

#[tokio::test]
async fn the_limits_count_decompressed_bytes() {
    let mebibyte = gzip(&"a".repeat(1 << 20));
    for (start, limit) in [("data: ", "32 MiB"), ("[\"", "64 MiB")] {
        let gibibyte = [gzip(start), mebibyte.repeat(1024)].concat();
        let error = ask(at(serving(200, "gzip", [Step::send(gibibyte)]).url())).await.unwrap_err();
        assert!(error.kind() == ErrorKind::TooLarge && error.message().contains(limit), "{error}");
    }
}

#[tokio::test]
async fn a_cut_body_is_truncated() {
    for (encoding, body) in in_each_encoding("plain text has no end of its own") {
        let server = serving(200, encoding, [Step::send(&body[..body.len() - 1])]);
        let error = endpoint(at(server.url())).unwrap().get().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Truncated, "{encoding}");
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_decompressed_names_its_encoding() {
    for (status, kind) in [(200, ErrorKind::Protocol), (503, ErrorKind::Overloaded)] {
        for encoding in ["gzip", "zstd", "gzip, br"] {
            let error = ask(at(serving(status, encoding, [Step::send(WHOLE_STREAM)]).url())).await.unwrap_err();
            assert!(error.kind() == kind && error.message().contains(encoding), "{error}");
        }
    }
}

#[tokio::test]
async fn a_label_that_is_no_compression_is_ignored() {
    for label in ["identity", "UTF-8", ""] {
        assert_eq!(ask(at(serving(200, label, [Step::send(WHOLE_STREAM)]).url())).await.unwrap().text(), "a");
    }
}
