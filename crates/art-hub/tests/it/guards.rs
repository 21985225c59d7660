use art_core::{
    ErrorKind, Notice, NoticeKind, ToolCall, ToolOutput,
    journal::{Entry, Journal, MemoryJournal, Plan, TodoItem},
};
use art_hub::{Access, Hub};
use reqwest::Method;
use serde_json::json;

use crate::support::{Site, Story, TOKEN, send};

const DECISION: &str = "/threads/local/t/decision";
const APPROVAL: &str = "suspension=wait&approved=true";

async fn suspended(access: Access) -> (Site, MemoryJournal) {
    let (journal, mut story) = (MemoryJournal::new(), Story::asking("Tidy up."));
    story.suspend(ToolCall::new("shell", "{}"));
    story.save(&journal, "t").await;
    (Site::guarded(Hub::new().with_journal("local", journal.clone()), access).await, journal)
}

async fn is_waiting(journal: &MemoryJournal) -> bool {
    journal.summary(&"t".into()).await.unwrap().unwrap().open_suspension.is_some()
}

/// Every page and JSON route of a thread in which a user, a model and a tool all said `text`.
async fn pages_saying(text: &str) -> Vec<(String, String)> {
    let (journal, mut story) = (MemoryJournal::new(), Story::asking(text));
    let (mut plan, mut item) = (Plan::default(), TodoItem::default());
    item.description = text.into();
    (plan.title, plan.items) = (text.into(), vec![item]);
    story.add(Entry::Planned(plan));
    story.add(Entry::Notice(Notice::new(NoticeKind::Warning, text)));
    story.use_tool(ToolCall::new("read_file", json!({"path": text}).to_string()), ToolOutput::text(text));
    story.suspend(ToolCall::new("shell", json!({"command": text}).to_string()));
    story.save(&journal, "t").await;
    let site = Site::of(Hub::new().with_journal("local", journal)).await;
    let mut pages = Vec::new();
    for path in ["", "/t", "/t/calls/9", "/t/records/2", "/t/records/8", "/t/records/11"] {
        for path in [format!("/threads/local{path}"), format!("/api/threads/local{path}")] {
            pages.push((path.clone(), site.page(&path).await));
        }
    }
    pages
}

#[tokio::test]
async fn an_address_beyond_loopback_is_refused_before_it_is_bound() {
    let error = Hub::new().bind(([0, 0, 0, 0], 0).into(), Access::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidConfig);
    assert!(error.message().contains("needs a token"), "{error}");
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let first = Hub::new().bind(([127, 0, 0, 1], 0).into(), Access::new()).await.unwrap();
    let error = Hub::new().bind(first.address(), Access::new()).await.unwrap_err();
    assert!(error.message().starts_with(&format!("cannot listen on {}", first.address())), "{error}");
}

#[tokio::test]
async fn only_known_hosts_are_answered() {
    let open = Site::of(Hub::new()).await;
    let named = Site::guarded(Hub::new(), Access::new().with_token(TOKEN).with_host("hub.example")).await;
    for (host, by_open, by_named) in [
        ("localhost:9000", 200, 200),
        ("127.0.0.1", 200, 200),
        ("[::1]:9000", 200, 200),
        ("192.0.2.7:9000", 403, 200),
        ("HUB.example:443", 403, 200),
        ("other.example", 403, 403),
        ("localhost.other.example", 403, 403),
        ("other.example@localhost", 403, 403),
        ("", 403, 403),
    ] {
        for (site, status) in [(&open, by_open), (&named, by_named)] {
            let request = site.request(Method::GET, "/threads").header("host", host).bearer_auth(TOKEN);
            assert_eq!(send(request).await.status, status, "{host}");
        }
    }
}

#[tokio::test]
async fn another_site_cannot_decide() {
    let (site, journal) = suspended(Access::new()).await;
    for (name, value) in [
        ("origin", "http://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(send(site.form(DECISION, APPROVAL).header(name, value)).await.status, 403, "{value}");
    }
    assert!(is_waiting(&journal).await);
    assert_eq!(send(site.form(DECISION, APPROVAL).header("origin", &site.origin)).await.status, 303);
    assert!(!is_waiting(&journal).await);
}

#[tokio::test]
async fn nothing_changes_on_get() {
    let (site, journal) = suspended(Access::new()).await;
    for path in [&format!("{DECISION}?{APPROVAL}"), "/threads/local/t/fork", "/jobs/a/cancel", "/jobs/a/retry"] {
        assert_eq!(site.get(path).await.status, 405, "{path}");
        assert_eq!(site.get(&format!("/api{path}")).await.status, 405, "{path}");
    }
    assert!(is_waiting(&journal).await);
}

#[tokio::test]
async fn a_token_guards_all_but_health_and_assets() {
    let (site, journal) = suspended(Access::new().with_token(TOKEN)).await;
    for path in
        ["/threads", "/threads/local/t", "/api/threads", "/jobs", "/workers", "/waiting", "/overview", "/metrics"]
    {
        let refusal = send(site.request(Method::GET, path).bearer_auth("not-the-token")).await;
        assert_eq!((refusal.status, refusal.body.contains("Tidy up")), (401, false), "{path}");
        assert_eq!(site.get(&format!("{path}?token={TOKEN}")).await.status, 401, "{path}");
        assert_eq!(send(site.request(Method::GET, path).bearer_auth(TOKEN)).await.status, 200, "{path}");
    }
    assert_eq!(send(site.form(DECISION, APPROVAL)).await.status, 401);
    assert!(is_waiting(&journal).await);
    assert_eq!(site.page("/healthz").await, r#"{"status":"ok"}"#);
    site.page("/assets/hub.css").await;
}

#[tokio::test]
async fn a_browser_signs_in_and_lands_where_it_was_going() {
    let (site, _) = suspended(Access::new().with_token(TOKEN)).await;
    assert!(site.get("/threads/local/t").await.body.contains(r#"name="next" value="/threads/local/t""#));
    let wrong = send(site.form("/login", "token=wrong")).await;
    assert_eq!((wrong.status, wrong.headers.get("set-cookie")), (401, None));

    let right = send(site.form("/login", &format!("token={TOKEN}&next=/threads/local/t"))).await;
    assert_eq!(right.headers["location"], "/threads/local/t");
    let (cookie, flags) = right.headers["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert_eq!((cookie.contains(TOKEN), flags), (false, " Path=/; HttpOnly; SameSite=Strict"));
    for (cookie, status) in [(format!("other=1; {cookie}"), 200), (format!("{cookie}0"), 401)] {
        assert_eq!(send(site.request(Method::GET, "/threads").header("cookie", cookie)).await.status, status);
    }
    for elsewhere in ["//other.example", "/%5Cother.example", "/%09/other.example", "https://other.example"] {
        let answer = send(site.form("/login", &format!("token={TOKEN}&next={elsewhere}"))).await;
        assert_eq!(answer.headers["location"], "/");
    }
}

#[tokio::test]
async fn every_answer_has_the_policy_and_no_page_needs_an_exception_to_it() {
    let (site, _) = suspended(Access::new()).await;
    for path in ["/threads", "/threads/local/t", "/api/threads", "/assets/icon.svg", "/nowhere", "/metrics"] {
        let answer = site.get(path).await;
        let policy = answer.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{path}");
        assert_eq!(answer.headers["x-content-type-options"], "nosniff");
        for inline in [" style=", "<style", " onclick=", "<script>", "=\"https:"] {
            assert!(!answer.body.contains(inline), "{path} has {inline}");
        }
    }
}

#[tokio::test]
async fn markup_stays_text() {
    let pages = pages_saying("\"></pre><marquee>hello</marquee>").await;
    for (path, page) in pages.iter().filter(|(path, _)| !path.starts_with("/api")) {
        assert!(!page.contains("<marquee") && page.contains("&#60;marquee&#62;hello"), "{path}: {page}");
    }
    let site = Site::of(Hub::new().with_journal("local", MemoryJournal::new())).await;
    for path in ["/threads?q=%22%3E%3Cmarquee%3E", "/threads/local/%3Cmarquee%3E", "/threads/%3Cmarquee%3E"] {
        let page = site.get(path).await.body;
        assert!(!page.contains("<marquee") && page.contains("&#60;marquee&#62;"), "{path}: {page}");
    }
}

#[tokio::test]
async fn a_key_that_strayed_into_a_thread_is_hidden() {
    for (path, page) in pages_saying("LAB_API_KEY=not4realkey0").await {
        // A call that waits for approval hides nothing on a guess.
        let has_form = path.ends_with("/t");
        assert!(page.contains("not4realkey0") == has_form && page.contains("LAB_API_KEY=[hidden]"), "{path}: {page}");
    }
    for (path, page) in pages_saying("Use sk-aaaaaaaaaaaaaaaaaaaaaaaa").await {
        assert!(!page.contains("sk-aaaa") && page.contains("Use [hidden]"), "{path}: {page}");
    }
}

#[tokio::test]
async fn malformed_requests_are_told_why() {
    let (site, journal) = suspended(Access::new()).await;
    for (path, status) in [
        ("/threads?from=-1", 400),
        ("/threads/local/t?from=99999999999999999999999", 400),
        ("/threads/local/%FF", 400),
        ("/threads/local/t/calls/x", 400),
        ("/jobs?state=sleeping", 400),
        ("/threads?status=sleeping", 400),
        ("/overview?range=year", 400),
        (&format!("/threads?q={}", "a+".repeat(33)), 400),
        ("/waiting?journal=elsewhere", 404),
        ("/threads/local/t/calls/0", 404),
        ("/threads/local/t/records/18446744073709551615", 404),
        ("/threads/elsewhere", 404),
        ("/nowhere", 404),
    ] {
        let (page, json) = (site.get(path).await, site.get(&format!("/api{path}")).await);
        assert_eq!((page.status, json.status), (status, status), "{path}");
        assert!(!json.body.contains("deserialize") && !json.body.contains("parse"), "{}", json.body);
        assert!(page.body.contains("<h1>") && json.body.starts_with(r#"{"error":{"#), "{path}: {}", json.body);
    }
    assert_eq!(send(site.form(DECISION, "suspension=wait&approved=maybe")).await.status, 422);
    assert_eq!(send(site.form(DECISION, &format!("{APPROVAL}&reason={}", "x".repeat(70_000)))).await.status, 413);
    assert!(is_waiting(&journal).await);
}
