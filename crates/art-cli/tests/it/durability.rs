use std::{
    collections::HashSet,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use art_agent::Agent;
use art_core::{
    ProviderConfig,
    journal::{Entry, Journal, JournalExt, Record},
};
use art_store_postgres::PostgresJournal;
use art_store_sqlite::SqliteJournal;
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{Calculator, ToolRegistry};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::sandbox::{Outcome, Sandbox, wait_until};

const EFFECTS: usize = 8;

/// Which of a run's replies a request asks for, and that reply. It depends on the request alone.
fn answer(body: &Value) -> (usize, Value) {
    let text = body["messages"].to_string();
    let done = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count();
    let turn = done + usize::from(text.contains("Current step"));
    let plan = json!({"steps": [{"id": "1", "task": "Work.", "tools": ["shell"]}]});
    let function =
        json!({"name": "shell", "arguments": json!({"command": format!("echo {done} >> effects")}).to_string()});
    match () {
        () if text.contains("Write the plan") => (0, json!({"content": plan.to_string()})),
        () if text.contains("Now answer") => (EFFECTS + 2, json!({"content": "done"})),
        () if done == EFFECTS => (turn, json!({"content": "done"})),
        () => (turn, json!({"tool_calls": [{"id": "call", "type": "function", "function": function}]})),
    }
}

async fn is_busy(journal: &dyn Journal) -> bool {
    match journal.claim(&"t".into()).await {
        Ok(claim) => {
            claim.release().await;
            false
        }
        Err(error) => {
            assert_eq!(error.kind(), art_core::ErrorKind::ThreadBusy, "{error}");
            true
        }
    }
}

/// Kills and resumes one run until it finishes, and counts the kills. Without a `store` it is kept in SQLite.
async fn survive(agent: &str, store: Option<&str>, random: &mut fastrand::Rng) -> usize {
    let (server, asked) = (MockServer::start().await, Arc::new(Mutex::new(Vec::new())));
    let log = asked.clone();
    let respond = move |request: &Request| {
        let (turn, message) = answer(&request.body_json().unwrap());
        log.lock().unwrap().push(turn);
        let body = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
        ResponseTemplate::new(200).set_body_json(body).set_delay(Duration::from_millis(2))
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    let sandbox = Sandbox::new(&server.uri());
    let journal: Box<dyn Journal> = match store {
        Some(url) => {
            std::fs::write(sandbox.home().join("art.toml"), format!("store = {url:?}")).unwrap();
            Box::new(PostgresJournal::new(url).unwrap())
        }
        None => Box::new(SqliteJournal::open(sandbox.home().join("journal.sqlite")).await.unwrap()),
    };
    let first = [
        "run",
        "--agent",
        agent,
        "--thread",
        "t",
        "--yes",
        "--tools",
        "shell",
        "--no-stream",
        "--max-iterations",
        "20",
        "Go.",
    ];

    for kills in 0..200 {
        // A server notices a kill a moment later, and may until then store what the process had sent.
        while store.is_some() && is_busy(&*journal).await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let records = journal.read_all(&"t".into()).await.unwrap();
        let count = |is: fn(&Entry) -> bool| records.iter().filter(|record| is(record.entry())).count();
        let (replies, before) = (count(|entry| matches!(entry, Entry::ModelReplied(_))), asked.lock().unwrap().len());
        let mut child = sandbox.command(if records.is_empty() { &first } else { &["resume", "t"] }).spawn().unwrap();
        // Counted from a request, so that the moments spread over the run on a machine of any speed.
        let requests = random.usize(0..=2);
        wait_until(|| asked.lock().unwrap().len() >= before + requests || child.try_wait().unwrap().is_some()).await;
        tokio::time::sleep(Duration::from_micros(random.u64(..25_000))).await;
        let _ = child.start_kill();
        let outcome = Outcome::from(child.wait_with_output().await.unwrap());

        let asked_now = asked.lock().unwrap()[before..].to_vec();
        assert!(
            asked_now.iter().all(|&turn| turn >= replies),
            "a stored reply was paid for again: {asked_now:?}, {replies}"
        );
        if outcome.code != -1 {
            assert_eq!((outcome.code, outcome.stdout.as_str()), (0, "done\n"), "{}", outcome.stderr);
            let effects = std::fs::read_to_string(sandbox.work().join("effects")).unwrap_or_default();
            let distinct: HashSet<_> = effects.lines().collect();
            assert_eq!(distinct.len(), effects.lines().count(), "an effect ran twice: {effects}");
            let calls = sandbox.art(&["replay", "t", "--json"]).await.json(0)["tool_calls_made"].take();
            for step in 0..EFFECTS {
                let is_unknown = calls[step]["output"].as_str().unwrap().contains("unknown");
                assert!(
                    distinct.contains(step.to_string().as_str()) || is_unknown,
                    "effect {step} was lost in silence"
                );
            }
            return kills;
        }
    }
    panic!("the run does not finish");
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn runs_survive_sigkill_at_100_random_moments() {
    let (mut random, mut kills) = (fastrand::Rng::with_seed(5), 0);
    while kills < 100 {
        kills += survive("loop", None, &mut random).await + survive("pes", None, &mut random).await;
    }
}

/// Each takeover waits two seconds, so runs are killed side by side.
#[cfg(unix)]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn runs_on_postgres_survive_sigkill_at_100_random_moments() {
    let server = art_testkit::PostgresServer::start_with(["max_connections=200"]).unwrap();
    let ten_kills = async |seed: u64| {
        let (mut random, mut kills) = (fastrand::Rng::with_seed(seed), 0);
        while kills < 10 {
            let store = format!("{}?schema={}", server.url(), art_core::ThreadId::generate());
            kills += survive(["loop", "pes"][seed as usize % 2], Some(&store), &mut random).await;
        }
    };
    futures_util::future::join_all((0..10).map(ten_kills)).await;
}

async fn bytes_on_disk(steps: u32) -> u64 {
    let folder = tempfile::tempdir().unwrap();
    let journal = SqliteJournal::open(folder.path().join("journal.sqlite")).await.unwrap();
    let model = ScriptedModel::from_fn(|_, _| ScriptedReply::tool_call("calculator", json!({"expression": "2 ^ 999"})));
    let agent = Agent::builder(model, ProviderConfig::new("test", "model")).journal(journal);
    let agent = agent.tools(ToolRegistry::new().with(Calculator::new()).unwrap());
    let result = agent.settings(|it| it.with_max_iterations(steps)).build().run("Go.").await.unwrap();
    assert_eq!(result.iterations, steps);
    // The copy holds the file and its log together, however far the log has been written back.
    let copy = folder.path().join("copy");
    let reader = rusqlite::Connection::open(folder.path().join("journal.sqlite")).unwrap();
    reader.execute("VACUUM INTO ?1", [copy.to_str()]).unwrap();
    copy.metadata().unwrap().len()
}

#[tokio::test]
async fn disk_use_is_linear_in_steps() {
    let (short, long) = (bytes_on_disk(100).await, bytes_on_disk(1000).await);
    println!("100 steps: {short} bytes; 1,000 steps: {long} bytes");
    assert!(long <= 12 * short);
}

#[cfg(unix)]
#[tokio::test]
async fn a_killed_thread_shows_the_call_that_was_under_way() {
    let shell = |command: &str| ScriptedReply::tool_call("shell", json!({"command": command}));
    let (sandbox, _provider) = Sandbox::scripted([shell("echo first"), shell("touch begun; sleep 60")]).await;
    let mut child = sandbox.command(&["run", "--thread", "t", "--yes", "--tools", "shell", "Go."]).spawn().unwrap();
    wait_until(|| sandbox.work().join("begun").exists()).await;
    child.kill().await.unwrap();

    let shown = sandbox.art(&["threads", "show", "t"]).await.stdout;
    let unfinished: Vec<_> = shown.lines().filter(|line| line.starts_with("[Begun")).collect();
    assert_eq!(unfinished, [r#"[Begun, and not finished: shell {"command":"touch begun; sleep 60"}]"#]);
}

#[tokio::test]
async fn threads_of_format_1_open_whole_and_resume() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/format-1");
    let (sandbox, provider) = Sandbox::scripted(["Resumed.", "Sent.", "All done."]).await;
    std::fs::copy(fixtures.join("journal.sqlite"), sandbox.home().join("journal.sqlite")).unwrap();
    for (thread, answer) in [("loop", "Resumed."), ("pes", "All done.")] {
        let stored = std::fs::read_to_string(fixtures.join(format!("{thread}.jsonl"))).unwrap();
        let read = |lines: &str| lines.lines().map(|line| Record::from_json(line).unwrap()).collect::<Vec<_>>();
        assert_eq!(read(&sandbox.art(&["threads", "export", thread]).await.stdout), read(&stored));

        let result = sandbox.art(&["resume", thread, "--approve", "--json"]).await.json(0);

        assert_eq!(result["response"], answer);
        let last = result["tool_calls_made"].as_array().unwrap().last().unwrap();
        assert!(last["output"].as_str().unwrap().contains("approved-work"), "{last}");
    }
    assert_eq!(provider.refusals(), []);
}
