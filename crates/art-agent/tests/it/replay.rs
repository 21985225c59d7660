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
        (r#""status":"completed","result":"42""#, r#""status":"completed","result":"43""#),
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

#[tokio::test]
async fn a_replay_takes_arts_own_wording_from_the_journal() {
    let (lines, result) = exported().await;
    let reworded =
        lines.replace("Do only the current step", "Do this step alone").replace("Now answer the", "Answer the");
    assert_ne!(reworded, lines);
    assert_eq!(replay("t", &load(&reworded)).unwrap(), result);
}

#[test]
fn the_threads_of_format_1_replay_to_their_open_approvals() {
    for lines in [
        include_str!("../../../../fixtures/format-1/loop.jsonl"),
        include_str!("../../../../fixtures/format-1/pes.jsonl"),
    ] {
        let result = replay("t", &load(lines)).unwrap();
        assert_eq!(result.suspension.unwrap().request.call.name(), "shell");
    }
}

#[tokio::test]
async fn a_run_under_the_first_releases_rules_need_only_agree_with_its_history() {
    let model = ScriptedModel::new([calculate("1"), say("")]);
    let agent = agent(&model, art_agent::RunSettings::default().with_max_iterations(2));
    agent.run("Go.").thread("t").await.unwrap();
    // That release took an empty reply after tools for a success.
    let lines =
        agent.threads().get("t").export().await.unwrap().replace(r#""status":"partial""#, r#""status":"success""#);
    assert_eq!(replay("t", &load(&lines)).unwrap_err().error().kind(), ErrorKind::Diverged);

    let lines = lines.replace(r#","edition":1"#, "");
    assert_eq!(replay("t", &load(&lines)).unwrap().status, art_agent::RunStatus::Success);
    for (stored, tampered) in
        [(r#""spans":[[1,1]]"#, r#""spans":[[1,2]]"#), (r#""success""#, r#""success","response":"Made up.""#)]
    {
        assert!(lines.contains(stored));
        assert_eq!(
            replay("t", &load(&lines.replace(stored, tampered))).unwrap_err().error().kind(),
            ErrorKind::Diverged
        );
    }
}
