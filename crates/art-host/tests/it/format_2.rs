//! A stored thread with an inbox opens, and a host goes on with it. The fixture is synthetic.

use std::{fs, path::Path};

use art_agent::{Budget, Decision};
use art_core::journal::Record;
use art_host::Delivery;
use tokio::time::sleep;

use crate::support::*;

/// A fork whose refund waits, with one message in its inbox and every kind of record that an inbox has.
async fn write_thread() -> String {
    let host = World::new().host();
    let send = |thread, text, delivery| host.start("desk", text).thread(thread).user_id("u1").delivery(delivery);
    let tight = host.team().agent("desk").unwrap().run("call work").budget(Budget::new().with_tool_calls(0));
    host.launch(tight.thread("original")).await.unwrap().result().await.unwrap();
    host.resume("original", |run| run.budget(Budget::new().with_tool_calls(9))).await.unwrap();
    settle(&host, "original").await;
    host.threads().get("original").fork("t", None).await.unwrap();

    send("t", "call work", Delivery::Queue).await.unwrap();
    sleep(SECOND).await;
    send("t", "call hang", Delivery::Steer).await.unwrap();
    sleep(20 * SECOND).await;
    host.stop("t").await.unwrap().unwrap().result().await.unwrap();
    send("t", "call refund", Delivery::Queue).await.unwrap().result().await.unwrap();
    let withdrawn = send("t", "never mind", Delivery::Queue).await.unwrap();
    host.withdraw("t", withdrawn.id()).await.unwrap();
    send("t", "Any news?", Delivery::Aside).await.unwrap().result().await.unwrap();
    send("t", "Thanks.", Delivery::Queue).context(serde_json::json!({"tenant": "acme"})).await.unwrap();
    sleep(SECOND).await;
    host.threads().get("t").export().await.unwrap()
}

async fn open_and_go_on(export: &str) {
    for kind in ["received", "steered", "answered_aside", "dismissed", "stop_requested", "limits_changed", "forked"] {
        assert!(export.contains(&format!(r#""type":"{kind}""#)), "{kind}");
    }
    let world = World::new();
    let records: Vec<_> = export.lines().map(|line| Record::from_json(line).unwrap()).collect();
    world.journal.append(&"t".into(), &records).await.unwrap();
    let host = world.host();
    let wait = host.threads().get("t").suspension().await.unwrap().unwrap();
    host.decide("t", &wait.id, Decision::approve()).await.unwrap();

    assert_eq!(settle(&host, "t").await.answer(), Some("re: Thanks."));
    assert_eq!(world.effects(), ["refund"]);
    assert_eq!(host.threads().get("t").last_run().await.unwrap().unwrap().context["tenant"], "acme");
    art_agent::replay("t", &host.threads().get("t").records().await.unwrap()).unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_fixture_opens_and_goes_on() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/format-2/inbox.jsonl");
    open_and_go_on(&fs::read_to_string(fixture).unwrap()).await;
}

/// `ART_FIXTURE_DIR` keeps the file, which is how the fixture was made.
#[tokio::test(start_paused = true)]
async fn so_does_what_this_release_writes() {
    let export = write_thread().await;
    if let Some(folder) = std::env::var_os("ART_FIXTURE_DIR") {
        fs::write(Path::new(&folder).join("inbox.jsonl"), &export).unwrap();
    }
    open_and_go_on(&export).await;
}
