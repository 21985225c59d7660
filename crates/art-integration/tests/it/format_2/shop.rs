//! The agents that wrote `fixtures/format-2`, and the runs that it holds.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use art_agent::{Agent, Hook, Team, Verdict};
use art_core::{
    Approval, CallOptions, Error, ErrorKind, Media, Message, Part, Prompt, ProviderConfig, ReasoningEngine, Result,
    Role, Steps, ToolCall, ToolContext, ToolExecutor, ToolSpec, Usage, async_trait,
    journal::{Journal, RunEnd, RunStatus},
};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::{Value, json};

/// The fixture's timer is still running whenever a test reads it.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// What tools and steps have done.
#[derive(Clone, Default)]
pub(super) struct Effects(Arc<Mutex<Vec<String>>>);

impl Effects {
    fn add(&self, effect: String) -> String {
        self.0.lock().unwrap().push(effect.clone());
        effect
    }

    pub(super) fn sorted(&self) -> Vec<String> {
        let mut effects = self.0.lock().unwrap().clone();
        effects.sort();
        effects
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    order: u32,
}

/// Each agent has another tool, or none.
pub(super) fn tools_of(agent: &str, effects: &Effects) -> ToolRegistry {
    let name = match agent {
        "billing" | "guarded" => "refund",
        "shipping" => "resend",
        "support" => "escalate",
        _ => return ToolRegistry::new(),
    };
    let effects = effects.clone();
    let act = move |Order { order }| std::future::ready(effects.add(format!("{name} {order}")));
    ToolRegistry::new().with(FnTool::new(name, "Acts on an order.", act).with_spec(ToolSpec::needing_approval)).unwrap()
}

/// It keeps no state, so it can go on wherever a thread stands.
pub(super) fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|prompt, options| reply(prompt, options).with_usage(Usage::new(10, 2)))
}

fn reply(prompt: &Prompt, options: &CallOptions) -> ScriptedReply {
    if prompt.iter().flat_map(Message::parts).any(|part| matches!(part, Part::Image(_))) {
        return Error::new(ErrorKind::InvalidRequest, "the image cannot be read").with_status(400).into();
    }
    let results = prompt.iter().flat_map(Message::tool_results).filter(|it| it.call.name() != "transfer_to_support");
    let results: Vec<_> = results.flat_map(|it| it.content.lines()).filter(|line| !line.starts_with('<')).collect();
    if !results.is_empty() {
        return format!("Done: {}", results.join("; ")).into();
    }
    match options.provider().model_id() {
        "lead" => ScriptedReply::tool_call("billing", json!({"task": "Refund order 7."}))
            .with_tool_call("shipping", json!({"task": "Send order 7 again."})),
        "billing" | "guarded" => ScriptedReply::tool_call("refund", json!({"order": 7})),
        "shipping" => ScriptedReply::tool_call("resend", json!({"order": 7})),
        "triage" => ScriptedReply::tool_call("transfer_to_support", json!({})),
        "support" => ScriptedReply::tool_call("locate", json!({})),
        _ => "Looks good".into(),
    }
}

struct Editor;

#[async_trait]
impl Hook for Editor {
    async fn before_model(&self, prompt: &Prompt, _: &ToolContext) -> Result<Verdict<Prompt>> {
        Ok(Verdict::Change(prompt.iter().cloned().chain([Message::user("Keep to the policy.")]).collect()))
    }

    async fn before_tool(&self, _: &ToolCall, _: &ToolContext) -> Result<Verdict<Value>> {
        Ok(Verdict::Change(json!({"order": 8})))
    }

    async fn after_run(&self, end: &RunEnd, _: &ToolContext) -> Result<Verdict<String>> {
        Ok(end.response.as_ref().map_or(Verdict::Pass, |answer| Verdict::Change(format!("{answer} (checked)"))))
    }
}

pub(super) fn team<T: ToolExecutor + 'static>(
    journal: impl Journal + Clone + 'static,
    engine: impl ReasoningEngine + Clone + 'static,
    tools_of: impl Fn(&str) -> T,
    effects: &Effects,
) -> Team {
    let agent = |name: &str| {
        Agent::builder(engine.clone(), ProviderConfig::new("scripted", name))
            .name(name)
            .tools(tools_of(name))
            .tool_context(ToolContext::new().with_approver(Approval::Suspend))
            .journal(journal.clone())
    };
    let locate = ToolSpec::new("locate", "Says where the user is.", json!({"type": "object"}));
    let (reviewer, effects) = (agent("reviewer").build(), effects.clone());
    let publish = move |title, cx| publish(title, cx, reviewer.clone(), effects.clone());
    let agents = [
        agent("lead").delegate("billing").delegate("shipping"),
        agent("billing"),
        agent("shipping"),
        agent("triage").handoff("support"),
        agent("support").caller_tool(locate),
        agent("guarded").hook(Editor),
        Agent::workflow("publish", publish).journal(journal.clone()),
    ];
    Team::new(agents.map(art_agent::AgentBuilder::build)).unwrap()
}

async fn publish(title: String, cx: Steps, reviewer: Agent, effects: Effects) -> Result<String> {
    let act = |effect: &str| std::future::ready(Ok::<_, Infallible>(effects.add(effect.into())));
    cx.step("draft", || act("draft")).await?;
    let review = cx.run("review", &reviewer, title).await.map_err(|failure| failure.error().clone())?;
    cx.sleep("embargo", CENTURY).await?;
    let channel = cx.signal("channel", None).await?.unwrap_or_default();
    cx.step("print", || act("print")).await?;
    Ok(format!("{} in {channel}", review.answer().unwrap_or_default()))
}

/// Takes each of the four threads to where it waits.
pub(super) async fn begin(team: &Team) {
    let agent = |name| team.agent(name).unwrap();
    let photo = [Part::text("It looks like this."), Part::Image(Media::from_bytes("image/png", b"not a picture"))];
    agent("guarded").run(Message::new(Role::User, photo)).thread("hooks").await.unwrap_err();
    let runs = [
        agent("lead").run("Order 7 came broken.").thread("team").context(json!({"tenant": "shop"})),
        agent("triage").run("Which branch is nearest?").thread("handoff"),
        agent("publish").run("The report").thread("workflow"),
        agent("guarded").run("Then just refund it.").thread("hooks"),
    ];
    for run in runs {
        assert_eq!(run.await.unwrap().status, RunStatus::Suspended);
    }
    agent("publish").threads().get("workflow").signal("channel", json!("print")).await.unwrap();
}
