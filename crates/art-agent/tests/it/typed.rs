use art_agent::{Agent, RunSettings};
use art_core::{ErrorKind, ProviderConfig, ToolChoice};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Total {
    amount: u32,
}

#[tokio::test]
async fn a_wrong_answer_is_sent_back_with_its_fault() {
    let model = ScriptedModel::new([say(r#"{"amount": "two"}"#), say("Sorry:\n```json\n{\"amount\": 2}\n```")]);
    let agent = Agent::builder(model.clone(), ProviderConfig::new("test", "model")).build();
    assert_eq!(agent.run("Add.").typed::<Total>().await.unwrap(), Total { amount: 2 });
    assert!(last_text(&model.prompts()[1]).contains("/amount"));
    assert!(model.calls().iter().all(|seen| seen.options.output_schema().is_some()));
}

#[tokio::test]
async fn repairs_are_bounded() {
    let model = ScriptedModel::from_fn(|_, _| say("prose"));
    let failure = builder(&model).build().run("Add.").typed::<Total>().await.unwrap_err();
    assert_eq!((failure.error().kind(), model.calls().len()), (ErrorKind::InvalidOutput, 3));
}

#[tokio::test]
async fn the_schema_constrains_a_tool_loop_only_on_a_repair_turn() {
    let model = ScriptedModel::new([calculate("1 + 1"), say("It is 2."), say(r#"{"amount": 2}"#)]);
    assert_eq!(builder(&model).build().run("Add.").typed::<Total>().await.unwrap(), Total { amount: 2 });
    let asked = |seen: &art_testkit::SeenCall| {
        (seen.options.output_schema().is_some(), seen.options.params().tool_choice.clone())
    };
    assert_eq!(
        model.calls().iter().map(asked).collect::<Vec<_>>(),
        [(false, None), (false, None), (true, Some(ToolChoice::None))]
    );
}

#[tokio::test]
async fn a_provider_that_refuses_the_schema_is_asked_without_it() {
    let model = ScriptedModel::new([fail(ErrorKind::InvalidRequest), say(r#"{"amount": 2}"#)]);
    let agent = Agent::builder(model.clone(), ProviderConfig::new("test", "model")).build();
    agent.run("Add.").typed::<Total>().await.unwrap();
    assert!(model.calls()[1].options.output_schema().is_none());
}

#[tokio::test]
async fn pes_answers_in_type_and_a_stopped_run_does_not() {
    let model = ScriptedModel::new([plan(json!([])), say(r#"{"amount": 2}"#), calculate("1")]);
    assert_eq!(agent(&model, pes()).run("Add.").typed::<Total>().await.unwrap(), Total { amount: 2 });
    let stopped = agent(&model, RunSettings::default().with_max_iterations(1)).run("Add.").typed::<Total>().await;
    let stopped = stopped.unwrap_err();
    assert!(stopped.to_string().contains("limit of 1 turns"));
    assert_eq!((stopped.error().kind(), stopped.result().answer()), (art_core::ErrorKind::InvalidState, None));
}
