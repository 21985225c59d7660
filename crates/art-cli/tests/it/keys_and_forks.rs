//! `--key`, forks, filtered lists and raised limits.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::office::Office;

fn ids(list: &Value) -> Vec<&str> {
    list["threads"].as_array().unwrap().iter().map(|thread| thread["thread_id"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn four_processes_with_one_key_pay_once_and_all_get_the_answer() {
    let office = Office::open().await;
    let run = ["run", "--agent", "billing", "--yes", "--key", "order-7", "--json", "Refund."];
    for outcome in join_all((0..4).map(|_| office.sandbox.art(&run))).await {
        assert_eq!(outcome.json(0)["response"], "billing is done");
    }
    assert_eq!((office.effects(), office.requests().len()), (vec!["billing".to_owned()], 2));
}

#[tokio::test]
async fn another_key_is_refused_while_a_run_waits() {
    let office = Office::open().await;
    let run = async |key| {
        office.sandbox.art(&["run", "--agent", "billing", "--thread", "t", "--key", key, "--json", "Go."]).await
    };
    let waiting = run("a").await.json(3);
    assert_eq!(run("b").await.json(1)["error"]["kind"], "thread_busy");
    assert_eq!(run("a").await.json(3)["suspension"], waiting["suspension"]);
}

#[tokio::test]
async fn threads_are_forked_and_listed_by_what_they_have_in_common() {
    let office = Office::open().await;
    let art = async |arguments: &[&str]| office.sandbox.art(&[arguments, &["--json"]].concat()).await;
    art(&["run", "--agent", "billing", "--thread", "done", "--yes", "Go."]).await.json(0);
    art(&["run", "--agent", "manager", "--thread", "waits", "Go."]).await.json(3);

    let copy = art(&["threads", "fork", "done", "copy"]).await.json(0);
    assert_eq!(copy, json!({"thread_id": "copy", "forked_from": "done"}));
    assert!(art(&["threads", "fork", "waits", "no"]).await.json(1)["error"].to_string().contains("nearest settled"));
    assert_eq!(ids(&art(&["threads", "list", "--status", "success"]).await.json(0)), ["copy", "done"]);
    assert_eq!(ids(&art(&["threads", "list", "--agent", "manager"]).await.json(0)), ["waits"]);
    assert_eq!(ids(&art(&["threads", "list", "--parent", "waits"]).await.json(0)).len(), 2);
    assert!(art(&["threads", "list", "--status", "paused"]).await.json(2)["error"].to_string().contains("suspended"));
}

#[tokio::test]
async fn a_run_at_its_limit_says_how_to_go_on() {
    let office = Office::open().await;
    let run = ["run", "--agent", "billing", "--thread", "t", "--yes", "--max-iterations", "1", "Go."];
    let stopped = office.sandbox.art(&run).await;
    assert!(stopped.code == 4 && stopped.stderr.contains("art resume t --max-iterations N"), "{}", stopped.stderr);
    let resumed = office.sandbox.art(&["resume", "t", "--max-iterations", "5"]).await;
    assert_eq!((resumed.code, resumed.stdout.as_str()), (0, "billing is done\n"));
    assert_eq!(office.effects(), ["billing"]);
}
