use art_core::ToolContext;
use art_tools::Builtins;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use crate::support::{assert_error, github_token, shown};

async fn serving(routes: impl IntoIterator<Item = (&str, ResponseTemplate)>) -> MockServer {
    let server = MockServer::builder().start().await;
    for (route, response) in routes {
        Mock::given(path(route)).respond_with(response).mount(&server).await;
    }
    server
}

fn redirect(status: u16, to: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).insert_header("location", to)
}

async fn fetch(allowed: &[&MockServer], arguments: Value) -> String {
    let builtins =
        allowed.iter().fold(Builtins::new(), |it, server| it.with_allowed_host(server.address().to_string()));
    shown(
        &builtins.registry(["http_fetch"]).unwrap(),
        "http_fetch",
        arguments,
        &ToolContext::new().with_autonomous(false),
    )
    .await
}

async fn report(allowed: &[&MockServer], arguments: Value) -> Value {
    let shown = fetch(allowed, arguments).await;
    serde_json::from_str(&shown).unwrap_or_else(|_| panic!("not JSON: {shown}"))
}

#[tokio::test]
async fn any_status_is_reported() {
    let latin1 = ResponseTemplate::new(404).set_body_raw(*b"caf\xe9", "text/plain; charset=ISO-8859-1");
    let server = serving([("/", latin1.insert_header("set-cookie", "id=1"))]).await;
    let got = report(&[&server], json!({"url": server.uri(), "method": "post", "body_json": {"a": 1}})).await;
    assert_eq!((&got["status"], &got["body"], &got["truncated"]), (&json!(404), &json!("café"), &json!(false)));
    assert!(
        got["warnings"][0].as_str().unwrap().contains("not encrypted") && got["headers"].get("set-cookie").is_none()
    );
    let sent = &server.received_requests().await.unwrap()[0];
    assert_eq!((sent.method.as_str(), &*sent.body), ("POST", &br#"{"a":1}"#[..]));
    assert_eq!(sent.headers["content-type"], "application/json");
}

#[tokio::test]
async fn a_long_body_is_cut_and_the_report_stays_json() {
    let server = serving([("/", ResponseTemplate::new(200).set_body_string("€\"\n".repeat(200_000)))]).await;
    let short = report(&[&server], json!({"url": server.uri(), "max_response_bytes": 7})).await;
    assert_eq!((&short["body"], &short["truncated"]), (&json!("€\"\n"), &json!(true)));
    let long = report(&[&server], json!({"url": server.uri()})).await;
    assert!(long["truncated"] == true && long["body"].as_str().unwrap().len() > 30_000);
}

#[tokio::test]
async fn this_machine_is_refused_in_any_spelling_and_after_a_redirect() {
    let target = serving([]).await;
    let port = target.address().port();
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let url = format!("http://{host}:{port}/");
        assert_error(&fetch(&[], json!({"url": url})).await, "local or private");
        assert_error(&fetch(&[], json!({"url": url, "allow_private_hosts": true})).await, "no argument");
        let first = serving([("/", redirect(302, &url))]).await;
        let shown = fetch(&[&first], json!({"url": first.uri()})).await;
        assert_error(&shown, "The redirect to");
        assert_error(&shown, "local or private");
    }
    assert!(target.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn another_site_gets_neither_headers_nor_body() {
    let second = serving([("/", ResponseTemplate::new(200))]).await;
    let routes = [("/see", redirect(303, &second.uri())), ("/keep", redirect(307, &second.uri()))];
    let first = serving(routes.into_iter().chain([("/loop", redirect(302, "/loop"))])).await;
    let post =
        |route| json!({"url": first.uri() + route, "method": "POST", "body_text": "x", "headers": {"x-key": "1"}});
    assert_eq!(report(&[&first, &second], post("/see")).await["status"], 200);
    assert_eq!(report(&[&first, &second], post("/keep")).await["status"], 307);
    let [arrived] = &second.received_requests().await.unwrap()[..] else { panic!("not one request") };
    assert!(arrived.method == "GET" && arrived.body.is_empty() && !arrived.headers.contains_key("x-key"));
    assert_error(&fetch(&[&first], post("/loop")).await, "more than 10 times");
}

#[tokio::test]
async fn a_request_with_a_secret_or_a_fault_is_not_sent() {
    let server = serving([]).await;
    let (url, token) = (server.uri(), github_token());
    let cases = [
        (json!({"url": format!("{url}/?t={}", token.replace('_', "%5F"))}), "a GitHub token"),
        (json!({"url": url, "headers": {"authorization": token}}), "a GitHub token"),
        (json!({"url": url, "body_text": token}), "a GitHub token"),
        (json!({"url": url, "body_json": [token]}), "a GitHub token"),
        (json!({"url": url, "body_text": "a", "body_json": 1}), "not both"),
        (json!({"url": url, "method": "TRACE"}), "must be GET"),
        (json!({"url": url, "headers": {"Host": "other"}}), "cannot be sent"),
        (json!({"url": url.replace("http", "ftp")}), "Only http and https"),
        (json!({"url": "no url"}), "not a URL"),
    ];
    for (arguments, words) in cases {
        assert_error(&fetch(&[&server], arguments).await, words);
    }
    assert!(server.received_requests().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let registry = Builtins::new().with_allowed_host(address.to_string()).registry(["http_fetch"]).unwrap();
    let arguments = json!({"url": format!("http://{address}"), "timeout_secs": 999});
    assert_error(
        &shown(&registry, "http_fetch", arguments, &ToolContext::new().with_autonomous(false)).await,
        "timed out after 30 s",
    );
}

async fn body_of(body: impl Into<Vec<u8>>, content_type: &str, raw: bool) -> Value {
    let server = serving([("/", ResponseTemplate::new(200).set_body_raw(body, content_type))]).await;
    report(&[&server], json!({"url": server.uri(), "raw": raw})).await["body"].take()
}

#[tokio::test]
async fn a_page_comes_as_text_and_as_html_on_request() {
    let body =
        r#"<h1>Tea</h1><p>Milk &amp; <a href="/sugar">sugar</a>.<ul><li>Hot</ul><table><tr><td>Cup<td>2</table>"#;
    let page = format!("<title>Menu</title><script>{}</script><style>p {{}}</style>{body}", "go();".repeat(40_000));
    let text = "Menu\n\n# Tea\n\nMilk & [sugar][1].\n* Hot\n\nCup\n2\n\n[1]: /sugar";
    assert_eq!(body_of(page, "Text/HTML", false).await, text);
    assert_eq!(body_of(body, "text/html", true).await, body);
    assert_eq!(body_of(body, "text/plain", false).await, body);
    let vast = format!("<table><tr><td colspan={0} rowspan={0}>a<td>b</table><ol start={0}><li>c<li>d", i64::MAX);
    assert_eq!(body_of(vast, "text/html", false).await, "a\nb\n1. c\n2. d");
    for tangled in ["<div>".repeat(600), "<ul>".repeat(500) + &"x<br>".repeat(5_000)] {
        assert_eq!(body_of(&*tangled, "text/html", false).await, tangled);
    }
}

#[tokio::test]
async fn a_page_is_decoded_as_it_declares_itself() {
    let cases: [(&[u8], _, _); 7] = [
        (b"<meta charset=koi8-r>\xc4\xc1", "text/html", "да"),
        (b"<META HTTP-EQUIV=content-type CONTENT='text/html; charset=Shift_JIS'>\x93\xfa", "text/html", "日"),
        (b"<!-- <meta charset=koi8-r> --><script></script><meta charset=latin2>\xb1", "text/html", "ą"),
        (b"<meta charset=koi8-r>\xe4\xe0", "text/html; charset=\"windows-1251\"", "да"),
        (b"\xef\xbb\xbf<meta charset=koi8-r>\xc3\xa9", "text/html; charset=latin1", "é"),
        (b"<meta charset=utf-16>\xc3\xa9", "text/html", "é"),
        (b"<p>Un caf\xe9 tr\xe8s chaud", "text/html", "Un café très chaud"),
    ];
    for (page, content_type, text) in cases {
        assert_eq!(body_of(page, content_type, false).await, text);
    }
}
