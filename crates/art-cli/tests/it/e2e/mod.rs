//! The hub in a browser, with the real binaries and a real Redis. Only the model is scripted.

mod browser;
mod chat;
mod daemon;

use std::process::Command;

use art_queue::{Client, Job};
use art_testkit::{
    RedisServer, ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::json;
use tempfile::TempDir;

use self::{
    browser::{Browser, ENTER},
    daemon::Daemon,
};

const TOKEN: &str = "a-token-for-the-browser";
const MARKUP: &str = "<img src=x onerror=\"window.ran=1\"><b>What is 6 * 7?</b>";

fn http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().timeout(daemon::PATIENCE * 2).build().unwrap()
}

struct Fleet {
    redis: RedisServer,
    model: StrictProvider,
    queue: Client,
    home: TempDir,
}

impl Fleet {
    async fn start(replies: impl IntoIterator<Item = ScriptedReply>) -> Self {
        let redis = RedisServer::start().unwrap();
        let model = StrictProvider::start(Wire::ChatCompletions, replies).await.unwrap();
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("art.toml"), r#"tools = ["calculator", "write_file"]"#).unwrap();
        Self { queue: Client::new(&redis.url()).unwrap(), redis, model, home }
    }

    fn command(&self, binary: &str) -> Command {
        let mut command = Command::new(binary);
        command.env_clear().current_dir(self.home.path()).env("ART_HOME", self.home.path());
        command.env("REDIS_URL", self.redis.url()).env("ART_HUB_TOKEN", TOKEN);
        command.env("ART_MODEL", "openai-compatible:scripted").env("OPENAI_BASE_URL", self.model.base_url());
        command
    }

    fn worker(&self) -> Daemon {
        Daemon::start(&mut self.command(env!("CARGO_BIN_EXE_art-worker")))
    }

    /// A hub, its URL, and a browser that has signed in to it.
    async fn hub(&self) -> (Daemon, String, Browser) {
        let mut hub = Daemon::start(self.command(env!("CARGO_BIN_EXE_art")).args(["hub", "--listen", "127.0.0.1:0"]));
        let (url, browser) = (hub.word_after("The hub is at ").await, Browser::start().await);
        browser.open(&url).await;
        browser.type_into("[name=token]", &format!("{TOKEN}{ENTER}")).await;
        browser.see("h1", "Threads").await;
        // The console has noted the 401 of the form.
        browser.complaints().await;
        (hub, url, browser)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and redis-server; run `cargo xtask e2e`"]
async fn one_job_is_canceled_and_another_is_watched_to_its_end_and_traced() {
    let asks = ScriptedReply::tool_call("calculator", json!({"expression": "6 * 7"}));
    let fleet = Fleet::start([asks, ScriptedReply::text("It is 42.")]).await;
    let unwanted = fleet.queue.submit(&Job::step("Never mind.")).await.unwrap();
    let watched = fleet.queue.submit(&Job::run(MARKUP)).await.unwrap();
    let (_hub, url, browser) = fleet.hub().await;

    browser.click("a[href='/jobs']").await;
    browser.click(&format!("#job-{unwanted} a")).await;
    browser.click("#cancel button").await;
    browser.see("#status .badge", "canceled").await;

    let row = format!("#job-{watched}");
    browser.open(&format!("{url}/jobs")).await;
    browser.see(&format!("{row} .badge"), "queued").await;
    browser.see(&format!("{row} a"), MARKUP).await;
    browser.evaluate(&format!("(window.focused = document.querySelector('{row} a')).focus()")).await;
    let _worker = fleet.worker();
    browser.see(&format!("{row} .badge"), "completed").await;
    assert_eq!(browser.evaluate("document.activeElement === window.focused").await, true, "focus was lost");
    assert_eq!(browser.evaluate("[window.ran, document.querySelector('main img')]").await, json!([null, null]));

    browser.type_into(&format!("{row} a"), ENTER).await;
    browser.see("#outcome", "It is 42.").await;
    browser.click("#trace").await;
    browser.see("[data-kind=tool] summary", "42").await;
    browser.see("h1", MARKUP).await;
    browser.click("[data-kind=model] summary").await;
    browser.click("[data-kind=model] a.button").await;
    browser.see("[data-role=user]", MARKUP).await;
    browser.click("a[href='/workers']").await;
    browser.see("#workers .badge", "alive").await;

    assert_eq!(fleet.model.requests().len(), 2, "the canceled job must not reach the model");
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and redis-server; run `cargo xtask e2e`"]
async fn a_suspended_run_is_approved_and_a_worker_finishes_it() {
    let asks = ScriptedReply::tool_call("write_file", json!({"path": "note.txt", "content": "Hello"}));
    let fleet = Fleet::start([asks, ScriptedReply::text("The note is written.")]).await;
    let job = fleet.queue.submit(&Job::run("Write a note.")).await.unwrap();
    let (_worker, note) = (fleet.worker(), fleet.home.path().join("note.txt"));
    let (_hub, url, browser) = fleet.hub().await;

    browser.open(&format!("{url}/jobs/{job}")).await;
    browser.see("#status .badge", "suspended").await;
    browser.click("#trace").await;
    browser.see("form h2", "write_file").await;
    browser.click("[data-kind=model] summary").await;
    browser.type_into("textarea", "Go ahead.").await;

    // Spoiling the form makes the next update mend it, and shows when it has.
    browser.evaluate("document.querySelector('form h2').remove()").await;
    browser.see("form h2", "write_file").await;
    let state = "[document.activeElement.value, document.querySelector('[data-kind=model]').open]";
    assert_eq!(browser.evaluate(state).await, json!(["Go ahead.", true]));
    assert!(!note.exists());

    browser.click("button[value=true]").await;
    browser.see("#status .badge", "success").await;
    browser.see("[data-kind=wait] .badge", "approved").await;
    browser.see("[data-kind=end]", "The note is written.").await;
    assert_eq!(std::fs::read_to_string(note).unwrap(), "Hello");
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}
