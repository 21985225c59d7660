//! Standard input beside a prompt.

use std::process::Stdio;

use crate::{
    commands::with_input,
    sandbox::{Outcome, Sandbox},
};

#[tokio::test]
async fn a_dash_attaches_standard_input_once() {
    let (sandbox, provider) = Sandbox::scripted(["Fine."]).await;
    let attached = with_input(&sandbox, &["run", "--attach", "-", "Review this."], b"+ a line\n").await;
    assert_eq!((attached.code, attached.stderr.as_str()), (0, ""));
    let sent = provider.requests()[0].body["messages"].to_string();
    assert!(sent.contains("+ a line") && sent.contains("Review this."), "{sent}");

    for (prompt, cause) in [("-", "only once"), ("Review this.", "standard input is empty")] {
        let refused = sandbox.art(&["run", "--attach", "-", prompt]).await;
        assert!(refused.code == 2 && refused.stderr.contains(cause), "{}", refused.stderr);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_pipe_that_was_not_asked_for_is_named_and_not_waited_for() {
    let (sandbox, _provider) = Sandbox::scripted(["One.", "Two.", "Three."]).await;
    for command in ["run", "call"] {
        let mut child = sandbox.command(&[command, "Review this."]).stdin(Stdio::piped()).spawn().unwrap();
        let _stays_open = child.stdin.take();
        let outcome = Outcome::from(child.wait_with_output().await.unwrap());
        assert!(outcome.code == 0 && outcome.stderr.contains("ignored; add `--attach -`"), "{}", outcome.stderr);
    }
    assert_eq!(sandbox.art(&["run", "No pipe."]).await.stderr, "");
}
