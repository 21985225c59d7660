use art_agent::replay;
use art_core::{ErrorKind, journal::Record};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::support::*;

async fn exported() -> (String, art_agent::RunResult) {
    let steps = plan(json!([{"id": "1", "task": "Multiply.", "tools": ["calculator"]}]));
    let model =
        ScriptedModel::new([steps, calculate("6 * 7").then_cut(), calculate("6 * 7"), say("42"), say("It is 42.")]);
    let agent = agent(&model, pes());
    let result = agent.run("Go.").thread("t").await.unwrap();
    let records = agent.threads().get("t").records().await.unwrap();
    (records.iter().map(|record| record.to_json().unwrap() + "\n").collect(), result)
}

fn load(lines: &str) -> Vec<Record> {
    lines.lines().map(|line| Record::from_json(line).unwrap()).collect()
}

#[tokio::test]
async fn a_replay_gives_the_same_result() {
    let (lines, result) = exported().await;
    assert_eq!(replay("t", &load(&lines)).unwrap(), result);
}

#[tokio::test]
async fn a_replay_fails_where_the_agent_would_have_done_otherwise() {
    let (lines, _) = exported().await;
    let changes = [
        ("Do only the current step", "Do any step"),
        (r#""response":"It is 42.""#, r#""response":"It is 43.""#),
        (r#""stream":false"#, r#""stream":true"#),
    ];
    for (stored, tampered) in changes {
        let seq = lines.lines().position(|line| line.contains(stored)).unwrap();
        let failure = replay("t", &load(&lines.replace(stored, tampered))).unwrap_err();
        assert_eq!(failure.error().kind(), ErrorKind::Diverged);
        assert!(failure.to_string().contains(&format!("record {seq}:")), "{failure}");
    }
    let records = load(&lines);
    assert!(replay("t", &records[..records.len() - 3]).unwrap_err().to_string().contains("resume"));
}
