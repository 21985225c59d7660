//! A payload and a reply go in, and an action comes out. The replies are synthetic.

use art_core::{EventKind, EventStream, ProviderConfig, async_trait};
use serde_json::json;

use super::*;

struct Says<'a>(&'a str);

#[async_trait]
impl ReasoningEngine for Says<'_> {
    async fn call(&self, _: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Ok(EventStream::from_events(options, [EventKind::text(self.0)]))
    }
}

async fn decide(payload: &Value, reply: &str) -> Result<Intent> {
    let options = CallOptions::new("t", ProviderConfig::new("p", "m"));
    IntentRequest::from_payload(payload)?.decide(&Says(reply), &options).await
}

/// The answer as a string or null, or a tool as `[name, arguments]`.
async fn action(payload: &Value, reply: &str) -> Value {
    match decide(payload, reply).await.unwrap().action {
        Action::Finish { text } => json!(text),
        Action::Tool { name, arguments } => json!([name, arguments]),
    }
}

fn searched(tool: &str, arguments: Value) -> Value {
    json!({"action": {"action": "tool", "tool_name": tool, "args": arguments}, "output": {"content": [{"text": "hit"}]}})
}

#[tokio::test]
async fn answers_are_read_whole_in_any_dress() {
    let long = "word ".repeat(300) + "end";
    let cases = [
        ("ACTION: finish\r\nRESULT: one\r\n\r\ntwo\r\nREASONING: known", json!("one\n\ntwo")),
        ("**ACTION:** Finish\n**RESULT**: **bold**\n**REASONING:** known", json!("**bold**")),
        ("Sure.\n### Action: `finish`\n- result:\n42\nResult: again", json!("42\nResult: again")),
        ("**ACTION: finish**\n**RESULT: 3**", json!("3")),
        ("ACTION: finish\nRESULT: draft\nRESULT: sum\nResult: 5", json!("sum\nResult: 5")),
        ("ACTION: finish\nRESULT: ```yaml\nACTION: x\n```\nREASONING: r", json!("```yaml\nACTION: x\n```")),
        ("```\nACTION: finish\nRESULT: fenced\n```", json!("fenced")),
        ("<think>ACTION: x</think>\nACTION: finish\nRESULT: after", json!("after")),
        ("ACTION: finish\nRESULT:\nREASONING: nothing", Value::Null),
        ("ACTION: finish\nParis.", json!("Paris.")),
        ("I added them.\nResult: 5", json!("I added them.\nResult: 5")),
        ("```json\n{\"action\": \"finish\", \"final\": {\"n\": 1}}\n```", json!("{\"n\":1}")),
        ("{\"action\": \"buy\", \"why\": \"cheap\"}", json!("{\"action\": \"buy\", \"why\": \"cheap\"}")),
        ("ACTION: finish\nRESULT: Conversation History: x\nGoal: y", json!("\u{1F937}")),
        (&long, json!(long)),
    ];
    for (reply, expected) in cases {
        assert_eq!(action(&json!({"goal_text": "Days since 2024-11-15?"}), reply).await, expected, "{reply}");
    }
}

#[tokio::test]
async fn only_listed_tools_come_back() {
    let payload = json!({"goal_text": "g", "tools_available": ["fs/read", "fs.read", "git/log"]});
    let cases = [
        ("ACTION: FS/read\nRESULT: {\"path\": \"a\"}", json!(["fs.read", {"path": "a"}])),
        ("ACTION: git.log (recent)\nRESULT: main", json!(["git/log", {"query": "main"}])),
        ("ACTION: git.log\nRESULT:", json!(["git/log", {}])),
        ("{\"action\": \"tool\", \"tool_name\": \"fs.read\", \"args\": {\"n\": 1}}", json!(["fs.read", {"n": 1}])),
        ("ACTION: fs.readme\nRESULT: a", json!("The model asked for `fs.readme`, which is not a tool on offer.")),
    ];
    for (reply, expected) in cases {
        assert_eq!(action(&payload, reply).await, expected, "{reply}");
    }
}

#[tokio::test]
async fn searches_vary_the_query_then_the_tool_then_end() {
    let mut payload = json!({
        "goal_text": "Find the rounding of totals", "max_steps": 9, "history": [], "repo_context": {"repo": "r"},
    });
    let reply = "ACTION: context.fts_search\nRESULT: Round  up";
    for tool in ["context.fts_search", "context.memory_search"] {
        for query in ["Round  up", "Find the rounding of totals", "rounding totals"] {
            assert_eq!(action(&payload, reply).await, json!([tool, {"query": query, "repo": "r"}]));
            let step = searched(&tool.replace('.', "/"), json!({"q": query.to_uppercase().replace(' ', "\t")}));
            payload["history"].as_array_mut().unwrap().push(step);
        }
    }
    let digest = action(&payload, reply).await;
    assert!(digest.as_str().unwrap().ends_with("\n6. context/memory_search: hit"), "{digest}");
}

#[tokio::test]
async fn jql_is_kept_and_compared() {
    let reply = "ACTION: jira.jira_search\nRESULT: project = A";
    let mut payload = json!({"goal_text": "open bugs"});
    assert_eq!(action(&payload, reply).await, json!(["jira.jira_search", {"jql": "project = A"}]));
    payload["history"] = json!([{"type": "tool", "tool": "jira.jira_search", "input": {"jql": "project = a"}}]);
    assert_eq!(action(&payload, reply).await, json!(["jira.jira_search", {"jql": "open bugs"}]));
}

#[tokio::test]
async fn remembered_steps_have_a_budget_of_four() {
    let steps = |count: usize| vec![searched("context.fts_search", json!({"query": "old"})); count];
    let reply = "ACTION: context.fts_search\nRESULT: new";
    assert!(action(&json!({"max_steps": 1, "history": steps(1)}), reply).await.is_string());
    let remembering = |count| json!({"max_steps": 1, "history": [], "memory_state": {"steps": steps(count)}});
    assert!(action(&remembering(3), reply).await.is_array());
    assert!(action(&remembering(4), reply).await.as_str().unwrap().starts_with("The search limit of 4"));
}

#[tokio::test]
async fn reactions_speak_or_stay_silent() {
    let payload = json!({"goal_text": "1 + 1", "is_reaction": true, "tools_available": []});
    assert_eq!(action(&payload, "ACTION: Disagree\nRESULT: too slow").await, "too slow");
    assert_eq!(action(&payload, "ACTION: ignore\nRESULT: whatever").await, Value::Null);
    assert_eq!(action(&payload, "Ignore.").await, Value::Null);
}

#[tokio::test]
async fn arithmetic_only_stands_in_for_no_answer() {
    let asking = |goal: &str| json!({"goal_text": goal, "tools_available": []});
    assert_eq!(action(&asking("What is 2 + 3 * -4?"), "ACTION: finish\nRESULT:").await, "-10");
    assert_eq!(action(&asking("0.1+0.2"), "ACTION: finish\nRESULT:").await, "0.3");
    assert_eq!(action(&asking("What is 2 + 2?"), "ACTION: finish\nRESULT: 5").await, "5");
    for goal in ["2024-11-15", "Read pages 3-5", "1 / 0", "7", "2 \u{d7} 3"] {
        assert_eq!(action(&asking(goal), "ACTION: finish\nRESULT:").await, Value::Null, "{goal}");
    }
}

#[tokio::test]
async fn the_prompt_has_every_part_in_order() {
    let payload = json!({
        "goal_text": "the {goal}", "instructions": "be brief", "driver": {"prompt_md": "drive"},
        "persona": {"system_prompt": "moderate"},
        "rules": {"agent_rulesets": [{"rules_md": "no guessing"}], "global_amr": {"rules": ["cite"]}},
        "tools_available": ["a/b", "a.b", "c"], "tools_catalog": ["- a/b - reads", "- hidden - writes"],
        "history": [searched("a.b", json!({}))],
    });
    let prompt = decide(&payload, "ok").await.unwrap().llm_input;
    let parts = [
        "## Persona\nmoderate\n\n## Driver\ndrive\n\n## Additional Instructions\nbe brief\n\n",
        "## Rules\nno guessing\n- cite\n\n",
        "\na/b, c\n- a/b - reads\n\n## Previous Actions and Results\n1. tool a.b: hit\n\nGoal: the {goal}\n\n",
    ];
    let places = parts.map(|part| prompt.find(part).unwrap_or_else(|| panic!("{part} is not in {prompt}")));
    assert!(places.is_sorted());
}

#[tokio::test]
async fn a_forced_tool_needs_no_model() {
    assert_eq!(action(&json!({"forced_tool": "x"}), "").await, json!(["x", {"echo": true}]));
}

#[tokio::test]
async fn silence_and_wrong_types_are_errors() {
    assert_eq!(decide(&Value::Null, " \n").await.unwrap_err().kind(), ErrorKind::EmptyReply);
    let error = decide(&json!({"history": "secret"}), "ok").await.unwrap_err();
    assert_eq!(error.message(), "`history` must be a list of objects");
}

struct Ends(FinishReason);

#[async_trait]
impl ReasoningEngine for Ends {
    async fn call(&self, _: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let ending = art_core::Metadata::new().with_finish(self.0.clone());
        Ok(EventStream::from_events(options, [EventKind::text("ACTION: finish\nRESULT: The first ha"), ending.into()]))
    }
}

#[tokio::test]
async fn an_unfinished_reply_is_no_answer() {
    let payload = json!({});
    let options = CallOptions::new("t", ProviderConfig::new("p", "m"));
    for (finish, kind) in [
        (FinishReason::Stop, None),
        (FinishReason::Length, Some(ErrorKind::TokenLimit)),
        (FinishReason::ContentFilter, Some(ErrorKind::ContentFilter)),
        (FinishReason::Refusal, Some(ErrorKind::Refusal)),
        (FinishReason::Paused, Some(ErrorKind::Truncated)),
        (FinishReason::Other("OTHER".into()), Some(ErrorKind::Truncated)),
    ] {
        let decided = IntentRequest::from_payload(&payload).unwrap().decide(&Ends(finish), &options).await;
        assert_eq!(decided.err().map(|error| error.kind()), kind);
    }
}
