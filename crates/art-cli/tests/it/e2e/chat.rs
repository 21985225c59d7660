//! `art serve` with its own page in a browser, and with the protocols' own clients.

use std::{path::Path, process::Command};

use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::json;
use tempfile::TempDir;

use super::{
    browser::{Browser, ENTER},
    daemon::Daemon,
    fleet::{MARKUP, TOKEN},
};

const ESCAPE: &str = "\u{E00C}";
const ANSWER: &str = ".assistant:last-child";

const TEAM: &str = r#"
    agents.support = { description = "Orders, refunds and deliveries.", tools = ["calculator"], delegates = ["billing"] }
    agents.billing = { tools = ["shell"] }
"#;

const ORDER: &str = "Order 7 came to **$42.00**:\n\n| Item | Price |\n|---|---|\n| 6 mugs | $7.00 each |\n\n\
                     - It was delivered on Monday.\n- You can return it within *30 days*.";

#[test]
#[ignore = "needs Node; run `cargo xtask e2e`"]
fn the_protocols_own_clients_hold_their_conversations() {
    let mut node = Command::new("node");
    node.args(["--test", "--test-concurrency=1", "--test-timeout=300000"]).env("ART", env!("CARGO_BIN_EXE_art"));
    assert!(
        node.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../xtask/clients")).status().unwrap().success()
    );
}

struct Stage {
    home: TempDir,
    model: StrictProvider,
    server: Option<Daemon>,
    address: String,
}

impl Stage {
    async fn open() -> (Self, Browser) {
        let (home, replies) = (tempfile::tempdir().unwrap(), Vec::<ScriptedReply>::new());
        std::fs::write(home.path().join("art.toml"), TEAM).unwrap();
        let model = StrictProvider::start(Wire::ChatCompletions, replies).await.unwrap();
        let mut stage = Self { home, model, server: None, address: "127.0.0.1:0".into() };
        stage.restart().await;
        let browser = Browser::start().await;
        browser.open(&format!("http://{}/#agent=support", stage.address)).await;
        browser.type_into("#login input", &format!("{TOKEN}{ENTER}")).await;
        browser.see("#welcome", "Orders, refunds").await;
        browser.complaints().await;
        (stage, browser)
    }

    /// With SIGKILL.
    async fn restart(&mut self) {
        self.server = None;
        let mut command = Command::new(env!("CARGO_BIN_EXE_art"));
        command.args(["serve", "--listen", &self.address]).env_clear().current_dir(self.home.path());
        command.env("ART_HOME", self.home.path()).env("ART_SERVE_TOKEN", TOKEN);
        command.env("ART_MODEL", "openai-compatible:scripted").env("OPENAI_BASE_URL", self.model.base_url());
        let server = self.server.insert(Daemon::start(&mut command));
        self.address = server.word_after("http://").await;
    }

    async fn say(&self, browser: &Browser, text: &str, replies: impl IntoIterator<Item = ScriptedReply>) {
        replies.into_iter().for_each(|reply| self.model.push(reply));
        browser.type_into("#text", &format!("{text}{ENTER}")).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium; run `cargo xtask e2e`"]
async fn the_chat_page_rejoins_regenerates_and_approves_after_a_kill() {
    let (mut stage, browser) = Stage::open().await;
    browser.emulate(1100, 920, "light").await;
    browser.screenshot("empty").await;
    let sum = ScriptedReply::tool_call("calculator", json!({"expression": "6 * 7.00"}));
    stage.say(&browser, "What did order 7 cost?", [sum, ScriptedReply::text("Let me see").then_stall()]).await;
    browser.see(ANSWER, "Let me see").await;
    browser.reload().await;
    browser.see(ANSWER, "Let me see").await;

    stage.model.push("It was 42.");
    stage.restart().await;
    browser.see(ANSWER, "It was 42.").await;
    assert!(!browser.evaluate("document.body.innerText").await.to_string().contains("Let me see"));
    stage.model.push(ScriptedReply::tool_call("calculator", json!({"expression": "6 * 7.00"})));
    stage.model.push(ORDER);
    browser.click(".regenerate").await;
    browser.see(".markdown td", "6 mugs").await;
    assert_eq!(browser.evaluate("document.querySelectorAll('.message').length").await, 2);

    let refund = ScriptedReply::tool_call("shell", json!({"command": "echo 'order 7: 42.00' >> refunds"}));
    let task = ScriptedReply::tool_call("billing", json!({"task": "Refund order 7 in full."}));
    stage.say(&browser, "Two were broken. Please refund it.", [task, refund]).await;
    browser.see(".asks", "echo 'order 7: 42.00' >> refunds").await;
    browser.see("#chats", "waits").await;
    browser.screenshot("approval").await;
    browser.emulate(380, 740, "dark").await;
    assert_eq!(browser.evaluate("document.querySelector('#scroller').scrollWidth <= innerWidth").await, true);
    browser.screenshot("phone").await;

    stage.restart().await;
    ["It is refunded.", "You have your $42.00 back."].into_iter().for_each(|reply| stage.model.push(reply));
    browser.click(".approve").await;
    browser.see(ANSWER, "You have your $42.00 back.").await;
    browser.click("#menu").await;
    browser.screenshot("phone-menu").await;
    assert_eq!(std::fs::read_to_string(stage.home.path().join("refunds")).unwrap(), "order 7: 42.00\n");
    assert_eq!(stage.model.refusals(), []);
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium; run `cargo xtask e2e`"]
async fn the_chat_page_keeps_text_as_text_attaches_stops_and_edits() {
    let (stage, browser) = Stage::open().await;
    let file = stage.home.path().join("notes.txt");
    std::fs::write(&file, MARKUP).unwrap();
    browser.type_into("#picker", file.to_str().unwrap()).await;
    browser.see("#files", "notes.txt").await;
    let hostile = format!("{MARKUP} [a](javascript:alert(1)) ![b](https://example.com/b.png)\n\n```\n{MARKUP}\n```");
    let call = ScriptedReply::tool_call("calculator", json!({"expression": MARKUP}));
    stage.say(&browser, MARKUP, [call, ScriptedReply::text(hostile)]).await;
    browser.see(".markdown pre", MARKUP).await;
    browser.see("#chats", MARKUP).await;
    let found = "[window.ran, document.querySelectorAll('#messages img, #chats img, [href^=javascript]').length]";
    assert_eq!(browser.evaluate(found).await, json!([null, 0]));

    stage.say(&browser, "Go on.", [ScriptedReply::text("Endless").then_stall()]).await;
    browser.see(ANSWER, "Endless").await;
    stage.say(&browser, "And then?", [ScriptedReply::text("The end.")]).await;
    browser.see(".user:last-child", "And then?").await;
    browser.type_into("#text", ESCAPE).await;
    browser.see(ANSWER, "The end.").await;
    browser.see("#messages", "The answer was stopped.").await;
    browser.screenshot("hostile").await;

    stage.model.push("Edited.");
    browser.click(".user:nth-child(3) .edit").await;
    browser.type_into(".user textarea", " Please.").await;
    browser.click(".user .primary").await;
    browser.see(".assistant:nth-child(4):last-child", "Edited.").await;

    let unseen = json!({"command": "echo \u{202e}x", "timeout_secs": 9});
    let replies =
        [ScriptedReply::tool_call("billing", json!({"task": "Go."})), ScriptedReply::tool_call("shell", unseen)];
    stage.say(&browser, "Refund.", replies).await;
    browser.see(".asks", r"echo \u{202e}x").await;
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}
