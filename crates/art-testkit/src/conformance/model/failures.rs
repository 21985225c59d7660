//! Calls that fail or are given up.

use std::pin::pin;

use art_core::{Error, ErrorKind, Message, Part, Prompt, Result, Role, ToolCall};
use futures_util::future::{Either, select};
use serde_json::json;

use super::rig::Rig;
use crate::{ScriptedReply, conformance::report::eventually};

pub(super) async fn a_cut_reply_is_never_an_answer(rig: &Rig) -> Result<()> {
    rig.script_lasting(&ScriptedReply::text("Half an").with_tool_call("pay", json!({"amount": 1})).then_cut());
    let error = rig.ask("Go.").await.expect_err("a cut reply passed for a whole one");
    assert!(matches!(error.kind(), ErrorKind::Truncated | ErrorKind::Connection), "it failed with {error:?}");
    assert!(error.is_transient(), "a cut reply is worth another attempt");
    Ok(())
}

pub(super) async fn a_late_error_fails_the_call(rig: &Rig) -> Result<()> {
    rig.script_lasting(&ScriptedReply::text("Half an").then_fail(Error::new(ErrorKind::Server, "the runner died")));
    let error = rig.ask("Go.").await.expect_err("a reply that ended in an error passed for a whole one");
    assert!(error.message().contains("the runner died"), "the provider's words are missing from {error:?}");
    Ok(())
}

pub(super) async fn a_refusal_keeps_its_kind(rig: &Rig) -> Result<()> {
    for kind in [ErrorKind::InvalidRequest, ErrorKind::ContextOverflow, ErrorKind::NotFound, ErrorKind::Auth] {
        rig.script(Error::new(kind, "no, thank you"));
        let error = rig.ask("Go.").await.expect_err("a refused call succeeded");
        assert_eq!((error.kind(), error.is_transient()), (kind, false), "the kind and transience of {error:?}");
        assert!(error.message().contains("no, thank you"), "the provider's words are missing from {error:?}");
    }
    Ok(())
}

pub(super) async fn a_broken_prompt_is_refused(rig: &Rig) -> Result<()> {
    rig.script_lasting(&"This is never to be said.".into());
    let unanswered = Message::new(Role::Assistant, [Part::ToolCall(ToolCall::new("pay", "{}"))]);
    for prompt in [Prompt::new(), [Message::user("Go."), unanswered].into()] {
        let error = rig.ask(prompt).await.expect_err("a broken prompt was answered");
        assert_eq!(error.kind(), ErrorKind::InvalidRequest, "{error}");
    }
    assert!(rig.server().is_none_or(|server| server.requests().is_empty()), "a broken prompt was sent");
    Ok(())
}

pub(super) async fn dropping_the_call_cancels_it(rig: &Rig) -> Result<()> {
    for reply in [ScriptedReply::stall(), ScriptedReply::text("Wait for it").then_stall()] {
        rig.script(reply);
        let is_open = pin!(eventually(|| async { rig.open_streams() == 1 }));
        match select(Box::pin(rig.ask("Go.")), is_open).await {
            Either::Left((outcome, _)) => panic!("a stalled call ended with {outcome:?}"),
            Either::Right((is_open, _call)) => assert!(is_open, "the call never arrived"),
        }
        assert!(eventually(|| async { rig.open_streams() == 0 }).await, "the call goes on after it was dropped");
    }
    rig.script("Still here.");
    assert_eq!(rig.ask("Again.").await?.text(), "Still here.");
    Ok(())
}
