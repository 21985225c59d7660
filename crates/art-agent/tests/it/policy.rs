//! A tool policy is never loosened by leaving something out.

use art_agent::{Agent, Decision, RunStatus};
use art_core::{Approval, ErrorKind, ProviderConfig, ToolContext};
use art_testkit::ScriptedModel;
use art_tools::FnTool;

use crate::support::{Effects, Note, builder, call, outputs, say, suspending, tools};

#[tokio::test]
async fn by_default_a_tool_that_needs_approval_does_not_run() {
    let (effects, model) = (Effects::default(), ScriptedModel::new([call("send", "x"), say("no")]));
    let agent = Agent::builder(model, ProviderConfig::new("test", "model")).tools(tools(&effects)).build();
    assert!(outputs(&agent.run("Go.").await.unwrap())[0].starts_with("[NEEDS APPROVAL]"));
    assert!(effects.all().is_empty());
}

#[tokio::test]
async fn a_runs_change_starts_from_the_agents_policy() {
    let agent = builder(&ScriptedModel::new([call("send", "x")])).tool_context(suspending()).build();
    let result = agent.run("Go.").tool_context(|it| it.with_user("u1")).await.unwrap();
    assert_eq!(result.status, RunStatus::Suspended);
}

#[tokio::test]
async fn a_resumed_run_is_as_strict_as_it_began_and_in_the_same_directory() {
    let script = [call("send", "1"), call("send", "2"), call("hang", "3"), call("where", "4"), say("done")];
    let effects = Effects::default();
    let tools = tools(&effects);
    let place = async |_: Note, context: ToolContext| context.working_directory().display().to_string();
    tools.register(FnTool::new_with_context("where", "Says where.", place)).unwrap();
    let agent = builder(&ScriptedModel::new(script)).tools(tools).build();
    let strict = |it: ToolContext| {
        it.with_autonomous(true).with_approver(Approval::Suspend).with_denied(["hang"]).with_working_directory("there")
    };
    let open = agent.run("Go.").thread("t").tool_context(strict).await.unwrap().suspension.unwrap();

    let outputs = outputs(&agent.resume("t").decision(open.id, Decision::approve()).await.unwrap());

    assert_eq!(effects.all(), ["1"]);
    assert!(outputs[1].starts_with("[NEEDS APPROVAL]") && outputs[2].contains("not permitted"), "{outputs:?}");
    assert_eq!(outputs[3], "there");
}

#[tokio::test]
async fn an_option_that_a_resumed_run_would_ignore_fails_it() {
    let agent = builder(&ScriptedModel::new([say("hi")])).build();
    agent.run("Go.").thread("t").await.unwrap();
    for (run, option) in [(agent.resume("t").thread("u"), "`thread`"), (agent.resume("t").guidance("x"), "`guidance`")]
    {
        let failure = run.await.unwrap_err();
        assert!(failure.error().kind() == ErrorKind::InvalidConfig && failure.to_string().contains(option));
    }
}
