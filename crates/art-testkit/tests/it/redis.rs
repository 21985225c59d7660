use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use art_testkit::RedisServer;

fn ask(server: &RedisServer, command: &str) -> String {
    let mut socket = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
    socket.write_all(format!("{command}\r\n").as_bytes()).unwrap();
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

#[test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
fn a_restart_keeps_the_data() {
    let mut server = RedisServer::start().unwrap();
    assert_eq!(ask(&server, "INCR visits"), ":1");
    server.restart().unwrap();
    assert_eq!(ask(&server, "INCR visits"), ":2");
}

#[test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
fn arguments_reach_the_server() {
    let server = RedisServer::start_with(["--requirepass", "secret"]).unwrap();
    assert!(ask(&server, "PING").starts_with("-NOAUTH"));
    let error = RedisServer::start_with(["--no-such-setting", "1"]).unwrap_err();
    assert!(error.message().contains("no-such-setting"), "{error}");
}
