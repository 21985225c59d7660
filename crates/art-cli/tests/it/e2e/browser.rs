//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Method;
use serde_json::{Value, json};

use super::daemon::{Daemon, PATIENCE};

/// The key under which WebDriver gives an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const POLL: Duration = Duration::from_millis(100);

pub(super) const ENTER: &str = "\u{E007}";

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--window-size=1200,900",
    // The browser ends when this pipe closes, so a failed test leaves none behind.
    "--remote-debugging-pipe",
    // It reaches loopback and nothing else.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub(super) struct Browser {
    client: reqwest::Client,
    session: String,
    _driver: Daemon,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub(super) async fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut driver = Daemon::start(Command::new("chromedriver").arg("--port=0").env("TMPDIR", profile.path()));
        let port = driver.word_after("started successfully on port ").await;
        let session = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let mut browser = Self { client: super::http_client(), session, _driver: driver, _profile: profile };
        // Chromium does not start as root with its sandbox on.
        let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout.trim_ascii() == b"0");
        let flags: Vec<_> = FLAGS.iter().copied().chain(is_root.then_some("--no-sandbox")).collect();
        let options = json!({"args": flags, "browserStartupTimeout": PATIENCE.as_millis()});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let opened = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}})).await.unwrap();
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, String> {
        let request = self.client.request(method, format!("{}{path}", self.session)).body(body.to_string());
        let response = request.send().await.unwrap();
        let succeeded = response.status().is_success();
        let mut answer: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        if succeeded { Ok(answer["value"].take()) } else { Err(answer["value"]["message"].to_string()) }
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        self.send(Method::POST, path, body).await
    }

    /// Tries until it works, since the page may still be loading or about to change.
    async fn eventually(&self, goal: &str, attempt: impl AsyncFn() -> Result<(), String>) {
        let began = Instant::now();
        while let Err(why) = attempt().await {
            if began.elapsed() > PATIENCE {
                panic!("could not {goal}: {why}\nThe page says:\n{}", self.evaluate("document.body.innerText").await);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn act_on(&self, selector: &str, action: &str, body: Value) {
        let attempt = async || {
            let found = self.post("/element", json!({"using": "css selector", "value": selector})).await?;
            self.post(&format!("/element/{}/{action}", found[ELEMENT].as_str().unwrap()), body.clone()).await.map(drop)
        };
        self.eventually(&format!("{action} {selector}"), attempt).await;
    }

    pub(super) async fn open(&self, url: &str) {
        self.post("/url", json!({"url": url})).await.unwrap();
    }

    pub(super) async fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({})).await;
    }

    pub(super) async fn double_click(&self, selector: &str) {
        let origin = self.post("/element", json!({"using": "css selector", "value": selector})).await.unwrap();
        let [down, up] = ["pointerDown", "pointerUp"].map(|action| json!({"type": action, "button": 0}));
        let actions = json!([{"type": "pointerMove", "origin": origin, "x": 0, "y": 0}, down, up, down, up]);
        self.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}))
            .await
            .unwrap();
    }

    pub(super) async fn back(&self) {
        self.post("/back", json!({})).await.unwrap();
    }

    /// Waits until a JavaScript expression is true.
    pub(super) async fn wait_until(&self, condition: &str) {
        let script = json!({"script": format!("return {condition}"), "args": []});
        let attempt = async || match self.post("/execute/sync", script.clone()).await? {
            Value::Bool(true) => Ok(()),
            other => Err(format!("it is {other}")),
        };
        self.eventually(&format!("find that {condition}"), attempt).await;
    }

    /// Checks that two elements share a line, on a phone and on a wide screen, and that nothing overflows.
    pub(super) async fn assert_side_by_side(&self, one: &str, other: &str) {
        let [one, other] = [one, other].map(|it| format!("document.querySelector({it:?}).getBoundingClientRect().top"));
        for width in [360, 1200] {
            self.emulate(width, 800, "light").await;
            let layout = format!("[{one} === {other}, document.documentElement.scrollWidth <= innerWidth]");
            assert_eq!(self.evaluate(&layout).await, json!([true, true]), "at {width} px");
        }
    }

    pub(super) async fn type_into(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({"text": text})).await;
    }

    /// Waits until the first element that matches `selector` shows `text`.
    pub(super) async fn see(&self, selector: &str, text: &str) {
        let script = json!({"script": "return document.querySelector(arguments[0])?.innerText", "args": [selector]});
        let attempt = async || match self.post("/execute/sync", script.clone()).await? {
            Value::String(shown) if shown.contains(text) => Ok(()),
            shown => Err(format!("it shows {shown}")),
        };
        self.eventually(&format!("see {text:?} in {selector}"), attempt).await;
    }

    pub(super) async fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await.unwrap()
    }

    /// The console's errors and warnings since the last call. A breach of the page's policy is among them.
    pub(super) async fn complaints(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"})).await.unwrap()
    }

    /// Keeps a picture of the page if `ART_SCREENSHOTS` names a folder.
    pub(super) async fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("ART_SCREENSHOTS") else { return };
        let bytes = BASE64_STANDARD.decode(self.picture().await).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), bytes).unwrap();
    }

    /// As [`screenshot`](Self::screenshot), narrow and wide, dark and light.
    pub(super) async fn screenshots(&self, name: &str) {
        if std::env::var_os("ART_SCREENSHOTS").is_none() {
            return;
        }
        for (width, scheme) in [(390, "dark"), (390, "light"), (1200, "dark"), (1200, "light")] {
            self.emulate(width, 900, scheme).await;
            self.screenshot(&format!("{name}-{width}-{scheme}")).await;
        }
    }

    /// The page as a PNG file, in base64.
    pub(super) async fn picture(&self) -> String {
        self.send(Method::GET, "/screenshot", json!({})).await.unwrap().as_str().unwrap().to_owned()
    }

    pub(super) async fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (command, params) in [("setDeviceMetricsOverride", metrics), ("setEmulatedMedia", media)] {
            self.post("/goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": params}))
                .await
                .unwrap();
        }
    }

    pub(super) async fn reload(&self) {
        self.post("/refresh", json!({})).await.unwrap();
    }

    pub(super) async fn close(self) {
        self.send(Method::DELETE, "", json!({})).await.unwrap();
    }
}
