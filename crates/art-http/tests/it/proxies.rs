//! Proxies that fail. The `.test` hosts are only ever named to a loopback proxy.

use art_core::{Error, ErrorKind};

use crate::{
    environment::with_variables,
    server::{Script, Server, Step},
    support::{ask, at},
};

fn assert_blames_proxy(error: &Error, cause: &str, variable: &str) {
    assert!(error.kind() == ErrorKind::Connection && !error.is_transient(), "{error}");
    for words in ["the proxy http://127.0.0.1:", cause, variable] {
        assert!(error.message().contains(words), "`{words}` is not in: {error}");
    }
    assert!(!format!("{error:?}").contains("secret"), "{error:?}");
}

fn with_login(url: &str) -> String {
    url.replace("//", "//user:secret-word@")
}

fn schemes() -> &'static [(&'static str, &'static str)] {
    if cfg!(feature = "tls") { &[("http", "HTTP_PROXY"), ("https", "https_proxy")] } else { &[("http", "HTTP_PROXY")] }
}

#[tokio::test]
async fn an_unreachable_proxy_is_named() {
    // Bound, so that no one else has the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}", socket.local_addr().unwrap());
    with_variables(&[("ALL_PROXY", &with_login(&closed))], async {
        for (scheme, _) in schemes() {
            let url = format!("{scheme}://model.test");
            assert_blames_proxy(&ask(at(&url)).await.unwrap_err(), "cannot be reached", "ALL_PROXY");
            let failure = art_http::shared::client(&url, |it| it).unwrap().get(&url).send().await.unwrap_err();
            assert_blames_proxy(&art_http::shared::explain(&url, &failure).unwrap(), "cannot be reached", "ALL_PROXY");
        }
        let direct = ask(at(&closed)).await.unwrap_err();
        assert!(direct.is_transient() && !direct.message().contains("proxy"), "{direct}");
    })
    .await;
}

#[tokio::test]
async fn a_proxy_that_wants_a_login_says_so() {
    let proxy = Server::start(Script { status: 407, ..Script::ok([Step::send("<html>")]) });
    let url = with_login(&proxy.url());
    with_variables(&[("HTTP_PROXY", &url), ("https_proxy", &url)], async {
        for (scheme, variable) in schemes() {
            let error = ask(at(format!("{scheme}://model.test"))).await.unwrap_err();
            assert_blames_proxy(&error, "wants a valid login (HTTP 407)", variable);
        }
    })
    .await;
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn a_refused_tunnel_is_named() {
    let proxy = Server::start(Script { status: 403, ..Script::default() });
    with_variables(&[("HTTPS_PROXY", &with_login(&proxy.url()))], async {
        let error = ask(at("https://model.test")).await.unwrap_err();
        assert_blames_proxy(&error, "refused to open a tunnel", "HTTPS_PROXY");
    })
    .await;
}
