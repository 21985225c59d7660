//! Reuse, silence and breakage.

use std::time::Duration;

use art_core::{ErrorKind, EventKind};
use tokio::time::Instant;

use crate::{
    server::{Script, Server, Step},
    support::{WHOLE_STREAM, ask, at, hold_clock, open},
};

#[tokio::test(start_paused = true)]
async fn a_hundred_streams_in_turn_use_one_connection() {
    let _clock = hold_clock();
    let server = Server::start(Script::ok([Step::send(WHOLE_STREAM), Step::Pause(Duration::from_millis(2))]));
    for _ in 0..100 {
        assert_eq!(ask(at(server.url())).await.unwrap().text(), "a");
    }
    assert_eq!(server.connections(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_ends_its_bodies_delays_one_call_briefly() {
    let _clock = hold_clock();
    let server = Server::start(Script::ok([Step::send(WHOLE_STREAM), Step::Stall]));
    ask(at(server.url())).await.unwrap();
    let (second, ()) = tokio::join!(ask(at(server.url())), tokio::time::advance(Duration::from_millis(101)));
    second.unwrap();
    // The clock stands still again, so this would hang if it waited.
    ask(at(server.url())).await.unwrap();
    assert_eq!(server.connections(), 3);
}

#[test]
fn a_runtime_that_is_idle_or_gone_does_not_affect_another() {
    let server = Server::start(Script::ok([Step::send("[\"a\"]")]));
    let [first, second] = [(); 2].map(|()| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
    let text = |runtime: &tokio::runtime::Runtime| runtime.block_on(ask(at(server.url()))).unwrap().text().into_owned();
    assert_eq!([text(&first), text(&second)], ["a", "a"]);
    drop(first);
    assert_eq!(text(&second), "a");
}

#[tokio::test(start_paused = true)]
async fn silence_in_a_stream_times_out_but_a_slow_reader_does_not() {
    let clock = hold_clock();
    let server = Server::start(Script::ok([Step::send("data: a\n\n"), Step::send("data: b\n\n"), Step::Stall]));
    let mut events = open(at(server.url()).with_idle_timeout(Duration::from_secs(16))).await.unwrap();
    for word in ["a", "b"] {
        tokio::time::advance(Duration::from_secs(3600)).await;
        assert_eq!(events.next().await.unwrap().into_kind(), EventKind::text(word));
    }
    drop(clock);
    let last_heard = Instant::now();
    assert_eq!(events.reply().await.unwrap_err().kind(), ErrorKind::Timeout);
    assert!((16..=17).contains(&last_heard.elapsed().as_secs()), "{:?}", last_heard.elapsed());
}

#[tokio::test(start_paused = true)]
async fn silence_before_the_first_byte_times_out() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", mute.local_addr().unwrap());
    let error = ask(at(&url).with_idle_timeout(Duration::from_secs(1))).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Timeout && error.message().contains(&url), "{error}");
}

#[tokio::test(start_paused = true)]
async fn timings_run_from_the_request() {
    let _clock = hold_clock();
    let server = Server::start(Script::ok([Step::send("data: a\n\n"), Step::send("data: END\n\n")]));
    let mut events = open(at(server.url())).await.unwrap();
    tokio::time::advance(Duration::from_millis(30)).await;
    events.next().await.unwrap();
    tokio::time::advance(Duration::from_millis(12)).await;
    let metadata = events.reply().await.unwrap().metadata;
    assert_eq!((metadata.first_token_ms, metadata.generation_ms), (Some(30), Some(42)));
}

#[tokio::test]
async fn a_reply_that_stops_early_is_truncated() {
    for start in ["", "data: a\n\n", "[\"a\", "] {
        for steps in [vec![Step::send(start)], vec![Step::send(start), Step::Break]] {
            let server = Server::start(Script::ok(steps));
            let error = ask(at(server.url())).await.unwrap_err();
            assert!(error.kind() == ErrorKind::Truncated && error.is_transient(), "{start}: {error}");
        }
    }
}

#[tokio::test]
async fn a_connection_error_names_the_address_alone() {
    // Bound, so that no one else has the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let error = ask(at(format!("http://user:secret-word@{address}/v1?key=secret-query"))).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Connection && error.message().contains(&address), "{error}");
    assert!(!format!("{error:?}").contains("secret"), "{error:?}");
}
