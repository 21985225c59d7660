use tokio::net::{TcpListener, TcpStream};

use super::*;

const UNASKED: &[&str] = &["--yes", "--tools", "shell"];
/// How a line looks once it is in the run's inbox.
const SENT: &str = "\u{1b}[1m> ";

#[tokio::test]
async fn a_line_reaches_the_next_model_call_and_a_command_waits() {
    let (sandbox, provider) = Sandbox::scripted([held_command(), "Blue.".into()]).await;
    let (mut chat, _) = open(&sandbox, UNASKED).await;
    chat.press("Paint.\r");
    chat.raw_until("  42").await;
    chat.press("in rex\u{7f}d\r");
    chat.raw_until(SENT).await;
    chat.press("/model\rand th");
    chat.raw_until("> and th").await;
    release(&sandbox);
    assert_has(&chat.prompt().await, "The model is");
    assert_eq!(provider.requests().len(), 2);
    assert_eq!(questions(&provider), ["Paint.", "in red"]);
    chat.raw_until("and th").await;
}

#[tokio::test]
async fn a_line_that_the_run_ends_without_gets_the_next() {
    let (mut sandbox, provider) = Sandbox::scripted(["Red.", "Blue."]).await;
    // The model's only reply is held at this gate while the line is typed.
    let gate = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let model = url::Url::parse(provider.base_url()).unwrap().authority().to_owned();
    sandbox.base_url = provider.base_url().replace(&model, &gate.local_addr().unwrap().to_string());
    let (mut chat, _) = open(&sandbox, &[]).await;
    chat.press("Paint.\r");
    let (mut request, _) = gate.accept().await.unwrap();
    chat.press("in blue\r");
    chat.raw_until(SENT).await;
    tokio::spawn(async move {
        loop {
            let mut model = TcpStream::connect(&model).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut request, &mut model).await });
            request = gate.accept().await.unwrap().0;
        }
    });
    chat.raw_until("Blue.").await;
    chat.prompt().await;
    assert_eq!(questions(&provider), ["Paint.", "in blue"]);
    assert_eq!(sandbox.art(&["threads", "show", "t", "--json"]).await.json(0)["inbox"], json!([]));
}

#[tokio::test]
async fn a_line_that_a_stopped_run_has_not_read_returns_to_the_prompt() {
    let (sandbox, provider) = Sandbox::scripted([held_command(), "Blue.".into()]).await;
    let (mut chat, _) = open(&sandbox, UNASKED).await;
    chat.press("Paint.\r");
    chat.raw_until("  42").await;
    chat.press("in blue\r");
    chat.raw_until(SENT).await;
    chat.press("\u{3}");
    chat.prompt().await;
    chat.say(", please").await;
    assert_eq!(questions(&provider), ["Paint.", "in blue, please"]);
}

#[tokio::test]
async fn keys_from_before_an_approval_steer_and_never_answer_it() {
    let (sandbox, provider) = Sandbox::scripted([held_command(), shell("touch made"), "Done.".into()]).await;
    let (mut chat, _) = open(&sandbox, &["--tools", "shell"]).await;
    chat.say("Go.").await;
    chat.press("y\r");
    chat.raw_until("  42").await;
    chat.press("y\ry");
    chat.raw_until(SENT).await;
    release(&sandbox);
    assert_has(&chat.prompt().await, "$ touch made");
    assert_has(&chat.say("").await, "Allow it?");
    assert_has(&chat.say("n").await, "Done.");
    assert!(!sandbox.work().join("made").exists());
    assert_eq!(questions(&provider), ["Go.", "y"]);
}
