//! The `[agents.NAME]` tables.

use art_agent::{RunStatus, Team};
use art_core::{Error, ErrorKind, Result};
use art_runtime::{Config, Runtime};
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::json;

use crate::runtime;

async fn team_of(runtime: Runtime, first: &str) -> Result<Team> {
    Ok(runtime.team(Some(first), ".".as_ref(), |_, agent| agent).await?.0)
}

fn lab(provider: &StrictProvider) -> String {
    let table = format!(r#"{{ kind = "openai-compatible", base_url = "{}" }}"#, provider.base_url());
    format!("model = \"lab:top\"\nretries = 0\nproviders.lab = {table}\n")
}

#[tokio::test]
async fn an_agent_has_its_own_keys_and_else_the_top_levels() {
    let replies = [
        ScriptedReply::tool_call("sums", json!({"task": "Add."})),
        ScriptedReply::error(Error::new(ErrorKind::Overloaded, "busy")),
        "4".into(),
        "It is 4.".into(),
    ];
    let provider = StrictProvider::start(Wire::ChatCompletions, replies).await.unwrap();
    let agents = r#"
        system = "Be brief."
        tools = ["calculator"]
        agents.lead = { tools = [], delegates = ["sums"], system = "Lead." }
        agents.sums = { model = "lab:own", fallback = ["lab:spare"], description = "Does sums.", reasoning = "low" }
        agents.unreached = { system_file = "missing.md" }
    "#;
    let team = team_of(runtime(&(lab(&provider) + agents), &[]).unwrap(), "lead").await.unwrap();
    assert_eq!(team.agent("lead").unwrap().run("2 + 2?").await.unwrap().answer(), Some("It is 4."));

    let bodies: Vec<_> = provider.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies.iter().map(|body| &body["model"]).collect::<Vec<_>>(), ["top", "own", "spare", "top"]);
    for (body, system, tool) in [(&bodies[0], "Lead.", "sums"), (&bodies[1], "Be brief.", "calculator")] {
        assert_eq!(body["messages"][0]["content"], system);
        assert_eq!(
            body["tools"].as_array().unwrap().iter().map(|it| &it["function"]["name"]).collect::<Vec<_>>(),
            [tool]
        );
    }
    assert!(bodies[0]["tools"].to_string().contains("Does sums."));
    assert_eq!((bodies[0].get("reasoning_effort"), &bodies[1]["reasoning_effort"]), (None, &json!("low")));
}

#[tokio::test]
async fn an_agent_cannot_call_a_teammates_tool_or_pass_its_budget() {
    let call = ScriptedReply::tool_call("calculator", json!({"expression": "6 * 7"}));
    let provider = StrictProvider::start(Wire::ChatCompletions, [call, "No.".into()]).await.unwrap();
    let agents = r#"
        agents.lead = { tools = [], delegates = ["sums"] }
        agents.sums = { tools = ["calculator"], budget = { tokens = 0 } }
    "#;
    let team = team_of(runtime(&(lab(&provider) + agents), &[]).unwrap(), "lead").await.unwrap();
    assert!(!team.agent("lead").unwrap().run("Go.").await.unwrap().tool_calls_made[0].output.is_success());
    assert_eq!(team.agent("sums").unwrap().run("Go.").await.unwrap().status, RunStatus::BudgetExceeded);
}

#[tokio::test]
async fn files_are_found_beside_the_configuration_and_read_as_editors_save_them() {
    let provider = StrictProvider::start(Wire::ChatCompletions, ["{}", r#"{"n": 1}"#]).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    write("p.md", &"\u{feff}Zähle.\r\nKurz.\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    write("s.json", "\u{feff}{\"type\": \"object\",\r\n\"required\": [\"n\"]}".as_bytes());
    write("art.toml", (lab(&provider) + r#"agents.a = { system_file = "p.md", schema_file = "s.json" }"#).as_bytes());
    let mut config = Config::load(Some(&folder.path().join("art.toml"))).unwrap();
    config.model = Some("lab:top".parse().unwrap());

    let team = team_of(Runtime::new(config).unwrap(), "a").await.unwrap();
    assert_eq!(team.agent("a").unwrap().run("Count.").await.unwrap().answer(), Some(r#"{"n": 1}"#));
    assert!(provider.requests()[0].body["messages"][0]["content"].as_str().unwrap().starts_with("Zähle.\nKurz."));
}

#[cfg(feature = "mcp")]
#[tokio::test]
async fn only_the_servers_that_the_team_uses_start_and_each_once() {
    let toml = r#"
        model = "ollama:m"
        mcp.used.command = "/missing/used"
        mcp.idle.command = "/missing/idle"
        agents.a = { mcp = ["used"], delegates = ["b"] }
        agents.b = { mcp = ["used"] }
    "#;
    let (_, toolbox) = runtime(toml, &[]).unwrap().team(Some("a"), ".".as_ref(), |_, agent| agent).await.unwrap();
    assert!(matches!(toolbox.warnings(), [only] if only.contains("used")), "{:?}", toolbox.warnings());
}

#[tokio::test]
async fn a_faulty_table_is_refused_with_its_cause() {
    let cases = [
        (
            "agents.a.delegates = ['biling']\nagents.billing = {}",
            "[agents.a]: the configuration has no table [agents.biling]; the nearest one is `billing`",
        ),
        ("agents.a.handoffs = ['a']", "cannot hand off to `a`"),
        ("agents.a.mcp = ['note']\nmcp.notes.command = 'x'", "the nearest one is `notes`"),
        ("agents.a.delegate = []", "the nearest known key is `delegates`"),
        ("agents.step = {}", "`step` cannot name an agent"),
        ("agents.'a b' = {}", "`a b` cannot name an agent"),
        ("agents.a.kind = 'workflow'", "`loop` or `pes`"),
        ("agents.a.model = 'olama:m'", "`ollama`"),
        ("agents.a.reasoning = 'lots'", "or a number of tokens"),
        ("agents.a.budget.secs = -1", "above 0"),
        ("agents.a = { system = 'x', system_file = 'y' }", "either `system` or `system_file`"),
        ("agents.a.system_file = 'missing.md'", "[agents.a]: cannot read missing.md"),
    ];
    for (toml, cause) in cases {
        let built = async { team_of(runtime(&format!("model = 'ollama:m'\n{toml}"), &[])?, "a").await };
        let error = built.await.unwrap_err();
        assert!(error.message().contains(cause), "{toml}: {error}");
    }
}
