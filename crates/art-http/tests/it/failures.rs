//! How failures are classified, and what their messages show.

use std::time::{Duration, SystemTime};

use art_core::{Error, ErrorKind, ErrorKind::*};
use art_http::reported_error;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::{
    server::{Script, Server, Step},
    support::{KEY, answering, ask, at, endpoint},
};

async fn failure(response: ResponseTemplate) -> Error {
    let server = answering(response).await;
    ask(at(server.uri())).await.unwrap_err()
}

fn saying(message: &str) -> Value {
    json!({ "error": { "message": message } })
}

fn google(quota_id: &str, value: &str) -> Value {
    let details = json!([{ "violations": [{ "quotaId": quota_id, "quotaValue": value }] }, { "retryDelay": "45.8s" }]);
    json!([{ "error": { "message": "You exceeded your current quota", "status": "RESOURCE_EXHAUSTED", "details": details } }])
}

#[tokio::test]
async fn status_and_body_decide_the_kind() {
    let cases: [(u16, Value, ErrorKind); _] = [
        (400, saying("rate limit is not a field"), InvalidRequest),
        (400, json!({ "error": { "details": [{ "reason": "API_KEY_INVALID" }] } }), Auth),
        (400, json!({ "error": { "code": "model_not_found" } }), NotFound),
        (400, saying("You have reached your specified API usage limits."), Quota),
        (400, saying("Throttled: too many tokens, reduce the length or wait"), RateLimited),
        (401, json!({ "detail": "no" }), Auth),
        (402, saying("pay"), Quota),
        (403, json!({ "error": { "type": "invalid_request_error" } }), Auth),
        (404, json!("gone"), NotFound),
        (404, saying("No endpoints found that support image input"), InvalidRequest),
        (500, saying("image input is not supported - hint: you may need to provide the mmproj"), InvalidRequest),
        (500, json!({ "error": "this model is missing data required for image input" }), InvalidRequest),
        (408, json!({}), Timeout),
        (409, json!({}), Server),
        (
            413,
            json!({ "error": { "message": "Request too large for model", "code": "rate_limit_exceeded" } }),
            TooLarge,
        ),
        (422, json!({ "detail": [{ "msg": "wrong" }] }), InvalidRequest),
        (429, saying("Too many tokens; please reduce the length"), RateLimited),
        (429, saying("Request too large for gpt on tokens per min"), TooLarge),
        (429, json!({ "error": { "code": "insufficient_quota" } }), Quota),
        (429, google("RequestsPerMinute", "10"), RateLimited),
        (429, google("RequestsPerMinute", "0"), Quota),
        (429, google("RequestsPerDay", "10"), Quota),
        (500, saying("the input length exceeds the context length"), ContextOverflow),
        (400, saying("too many tokens: the total is 9, and the limit 8"), ContextOverflow),
        (400, saying("ThrottlingException: Too many tokens, please wait"), InvalidRequest),
        (502, json!(null), Server),
        (503, saying("busy"), Overloaded),
        (529, json!({}), Overloaded),
    ];
    for (status, body, kind) in cases {
        let error = failure(ResponseTemplate::new(status).set_body_json(&body)).await;
        assert_eq!((error.kind(), error.status()), (kind, Some(status)), "{body}");
    }
}

#[test]
fn every_wording_of_overflow_is_known() {
    for words in [
        "Prompt is too long: 9 tokens > 8 maximum",
        "input length and `max_tokens` exceed context limit",
        "Your input exceeds the context window of this model",
        "This exceeds the model's context window",
        "This endpoint's maximum context length is 8 tokens",
        "The input token count (9) exceeds the maximum",
        "This model's maximum prompt length is 8",
        "Please reduce the length of the messages",
        "request exceeds the available context size",
        "tokens to keep is greater than the context length",
        "The prompt does not fit in context length",
        "the prompt is longer than the context length",
        "The input (9 tokens) is longer than the model's context length (8 tokens).",
        "prompt too long; exceeded max context length by 1 tokens",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8",
        "Input tokens exceed the configured limit of 8 tokens",
        "Current length is 9 while limit is 8",
        "Input too long: 9 input tokens, limit is 8",
        "Too many input tokens. Max input tokens: 8",
        "Range of input length should be [1, 8]",
        "Your request exceeded model token limit: 8",
        "prompt token count of 9 exceeds the limit of 8",
    ] {
        assert_eq!(reported_error(&saying(words).to_string()).kind(), ContextOverflow, "{words}");
    }
    assert_eq!(reported_error("max_tokens exceeds the input token count").kind(), Server);
}

#[tokio::test]
async fn waits_are_read_in_order_and_retry_advice_wins() {
    let limited = |headers: &[(&str, &str)]| {
        let response = ResponseTemplate::new(429).set_body_json(google("PerMinute", "1"));
        failure(headers.iter().fold(response, |response, (name, value)| response.insert_header(*name, *value)))
    };
    for (headers, milliseconds) in [
        (&[("retry-after-ms", "250"), ("retry-after", "9")][..], 250),
        (&[("retry-after-ms", "NaN"), ("retry-after", "1.5")], 1500),
        (&[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")], 0),
        (&[("retry-after", "-3")], 45_800),
    ] {
        assert_eq!(limited(headers).await.retry_after(), Some(Duration::from_millis(milliseconds)), "{headers:?}");
    }
    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    assert!((80_000..=86_400).contains(&limited(&[("retry-after", &tomorrow)]).await.retry_after().unwrap().as_secs()));
    assert!(!limited(&[("x-should-retry", "false")]).await.is_transient());
    assert!(failure(ResponseTemplate::new(400).insert_header("x-should-retry", "true")).await.is_transient());
}

#[tokio::test]
async fn secrets_never_show_even_when_repeated() {
    let echo = format!("bad {KEY} {} header-token pass@word query-token", KEY.replace('/', "\\/"));
    let at_the_cut = format!("bad {}{KEY}", "x".repeat(3975));
    for (status, body) in [
        (401, saying(&echo).to_string()),
        (500, at_the_cut),
        (200, format!("event: error\ndata: {echo}\n\n")),
        (200, format!("<html>{echo}")),
    ] {
        let server = answering(ResponseTemplate::new(status).set_body_string(body)).await;
        let url = format!("http://user:pass%40word@{}?key=query-token", server.address());
        let options = at(url).with_header("x-other", "Bearer header-token");
        let shown = format!("{:?} {:?}", ask(options.clone()).await.unwrap_err(), endpoint(options).unwrap());
        assert!(shown.contains("acme: ") && shown.contains("bad "), "{shown}");
        assert!(!["not-a", "key-1234", "-token", "word"].iter().any(|secret| shown.contains(secret)), "{shown}");
    }
}

#[tokio::test]
async fn an_endless_error_body_is_cut() {
    let steps = [Step::send(vec![b'x'; 1 << 20]), Step::Stall];
    let server = Server::start(Script { status: 500, ..Script::ok(steps) });
    let error = ask(at(server.url()).with_idle_timeout(Duration::MAX)).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Server && error.message().len() < 4100, "{}", error.message().len());
}

#[test]
fn bad_options_are_named_and_not_quoted() {
    for (options, words) in [
        (at("localhost:8000/secret"), "http://"),
        (at("http://user:secret@"), "empty host"),
        (at("http://127.0.0.1").with_api_key("se\ncret"), "`x-key`"),
        (at("http://127.0.0.1").with_header("x-token: secret", ""), "x-token"),
    ] {
        let error = endpoint(options).unwrap_err();
        assert!(error.kind() == InvalidConfig && error.message().contains(words), "{error}");
        assert!(!error.message().contains("cret"), "{error}");
    }
}
