//! What only an adapter that speaks HTTP has to get right.

use std::time::Duration;

use art_core::{
    CallOptions, Error, ErrorKind, FinishReason, Media, Message, ModelParams, Part, Result, Role, Schema, ToolSpec,
};
use serde_json::json;

use super::rig::Rig;
use crate::{ScriptedReply, strict::StrictProvider};

pub(super) const SHORT_SILENCE: Duration = Duration::from_millis(100);

pub(super) async fn a_rate_limit_is_reported_and_not_retried(rig: &Rig) -> Result<()> {
    let wait = Duration::from_secs(7);
    rig.script(ScriptedReply::rate_limited(wait));
    rig.script(Error::new(ErrorKind::Server, "it broke"));
    let error = rig.ask("Go.").await.expect_err("a refused call succeeded");
    assert_eq!((error.kind(), error.status(), error.retry_after()), (ErrorKind::RateLimited, Some(429), Some(wait)));
    let error = rig.ask("Go.").await.expect_err("a refused call succeeded");
    assert_eq!((error.kind(), error.status(), error.is_transient()), (ErrorKind::Server, Some(500), true));
    Ok(())
}

pub(super) async fn the_key_stays_out_of_urls_and_errors(rig: &Rig) -> Result<()> {
    let key = StrictProvider::API_KEY;
    rig.script(Error::new(ErrorKind::Auth, format!("Incorrect API key provided: {key}.")));
    let error = rig.ask("Go.").await.expect_err("a refused call succeeded");
    assert!(!format!("{error} {error:?}").contains(key), "the error shows the key");
    for request in rig.server().iter().flat_map(|server| server.requests()) {
        assert!(!request.path.contains(key) && !request.query.contains(key), "the URL holds the key");
    }
    Ok(())
}

pub(super) async fn awkward_schemas_are_accepted(rig: &Rig) -> Result<()> {
    let variant = |name: &str| json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]});
    let derived = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {"from": {"$ref": "#/$defs/Place"}, "anything": true},
        "required": ["from", "undeclared"],
        "additionalProperties": false,
        "$defs": {"Place": variant("city")},
    });
    let schemas =
        [("bare", json!({})), ("either", json!({"oneOf": [variant("a"), variant("b")]})), ("derived", derived)];
    let tools = schemas.into_iter().map(|(name, schema)| ToolSpec::new(name, "A tool.", schema)).collect();
    rig.script("Fine.");
    assert_eq!(rig.ask_with(&"Go.".into(), &rig.options.clone().with_tools(tools)).await?.text(), "Fine.");
    Ok(())
}

pub(super) async fn parameters_are_sent_or_reported(rig: &Rig) -> Result<()> {
    let parameters = [
        (ModelParams::new().with_max_tokens(4321), "4321"),
        (ModelParams::new().with_temperature(0.375), "0.375"),
        (ModelParams::new().with_top_p(0.625), "0.625"),
        (ModelParams::new().with_seed(987_654), "987654"),
        (ModelParams::new().with_stop("HALT"), "HALT"),
        (ModelParams::new().with_extra("vendor_field", "vendor value"), "vendor value"),
    ];
    for (params, value) in parameters {
        is_sent_or_reported(rig, "Go.".into(), &rig.options.clone().with_params(params), value).await?;
    }
    let schema = json!({"type": "object", "properties": {"shoe_size": {"type": "string"}}, "required": ["shoe_size"]});
    let options = rig.options.clone().with_output_schema(Schema::with_check(schema, |_| Ok(())));
    is_sent_or_reported(rig, "Go.".into(), &options, "shoe_size").await
}

pub(super) async fn media_are_sent_or_reported(rig: &Rig) -> Result<()> {
    let image = Part::Image(Media::from_bytes("image/png", "pixels"));
    let document = Part::Document(Media::from_bytes("application/pdf", "%PDF-1").with_name("a.pdf"));
    for (part, base64) in [(image, "cGl4ZWxz"), (document, "JVBERi0x")] {
        is_sent_or_reported(rig, Message::new(Role::User, [Part::text("Look."), part]), &rig.options, base64).await?;
    }
    Ok(())
}

/// The request holds `mark`, or else the caller was told that it does not.
async fn is_sent_or_reported(rig: &Rig, message: Message, options: &CallOptions, mark: &str) -> Result<()> {
    rig.script("Fine.");
    match rig.ask_with(&[message].into(), options).await {
        Err(error) if error.kind() == ErrorKind::Unsupported => {}
        outcome => {
            let was_sent = rig.received().last().is_some_and(|request| request.json.contains(mark));
            assert!(!outcome?.notices.is_empty() || was_sent, "what holds `{mark}` was dropped in silence");
        }
    }
    Ok(())
}

pub(super) async fn an_unknown_finish_is_not_a_stop(rig: &Rig) -> Result<()> {
    rig.script(ScriptedReply::text("So far").with_finish(FinishReason::Other("eclipse".into())));
    // An adapter may also take a reason that it does not know for a failure.
    if let Ok(reply) = rig.ask("Go.").await {
        assert_eq!(reply.metadata.finish, Some(FinishReason::Other("eclipse".into())));
    }
    Ok(())
}

pub(super) async fn silence_times_out(rig: &Rig) -> Result<()> {
    rig.script_lasting(&ScriptedReply::text("Wait for it").then_stall());
    let outcome = tokio::time::timeout(Duration::from_secs(30), rig.ask("Go.")).await;
    let error = outcome.expect("the idle timeout is ignored").expect_err("a stalled reply passed for a whole one");
    assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
    Ok(())
}
