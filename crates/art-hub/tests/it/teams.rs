//! Threads with children and with several waits.

use art_core::{
    ApprovalRequest, CallId, ProviderConfig, ToolCall,
    journal::{Entry, MemoryJournal, Parent, RunStart, StepRef, StepStart, Suspension, SuspensionKind, Timestamp},
};
use art_hub::Hub;
use serde_json::json;

use crate::support::{Site, Story, column, send};

fn named(name: &str) -> RunStart {
    let mut start = RunStart::new("loop", ProviderConfig::new("lab", "small"));
    start.name = Some(name.into());
    start
}

#[tokio::test]
async fn the_top_thread_has_the_forms_and_offers_only_a_yes_that_can_work() {
    let (journal, mut top, mut child) = (MemoryJournal::new(), Story::asking("Refund."), Story::default());
    let step = StepRef::new(CallId::generate(), "billing");
    let wait = |id: &str, kind| {
        let mut wait = Suspension::new(id, kind, ApprovalRequest::new(ToolCall::new("pay", "{}"), "Why."));
        wait.step = Some(step.clone());
        wait
    };
    let mut overdue = wait("overdue", SuspensionKind::Approval);
    overdue.expires_at = Some(Timestamp::from_millis(1));
    top.add(Entry::HandedOff(named("manager")));
    top.add(Entry::StepStarted(StepStart::new(step.clone(), Some("t/c/billing".into()))));
    for id in ["first", "second"] {
        top.add(Entry::Suspended(wait(id, SuspensionKind::Approval)));
    }
    for other in [wait("result", SuspensionKind::ToolResult), wait("sleep", SuspensionKind::Timer), overdue] {
        top.add(Entry::Suspended(other));
    }
    top.add(Entry::RunSuspended);
    top.save(&journal, "t").await;
    let mut start = named("billing");
    start.parent = Some(Parent::new("t".into(), "run".into(), 4));
    child.add(Entry::RunStarted(start));
    child.suspend(ToolCall::new("pay", "{}"));
    child.save(&journal, "t/c/billing").await;
    let site = Site::of(Hub::new().with_journal("local", journal)).await;

    let page = site.page("/threads/local/t").await;
    assert_eq!([">Approve<", ">Send<", ">Deny<"].map(|button| page.matches(button).count()), [2, 1, 4]);
    let waiting = &site.json("/waiting").await["journals"][0]["threads"];
    assert_eq!(
        (waiting.as_array().unwrap().len(), column(&waiting[0]["suspensions"], "id")),
        (1, json!(["first", "second", "overdue"]))
    );
    assert!(page.contains("To manager") && page.contains(r#"href="/threads/local/t%2Fc%2Fbilling""#), "{page}");
    let decided = site.post("/api/threads/local/t/decision", json!({"suspension": "second", "approved": true})).await;
    assert_eq!(decided.status, 200);
    let left = column(&site.json("/threads/local/t").await["suspensions"], "id");
    assert_eq!(left, json!(["first", "overdue", "result", "sleep"]));
    let value = "suspension=result&approved=true&answer_text=%5B7%5D&from_waiting=true";
    assert_eq!(send(site.form("/threads/local/t/decision", value)).await.headers["location"], "/waiting");
    assert!(site.json("/threads/local/t/records/12").await.to_string().contains(r#""answer":[7]"#));
    let waiting = &site.json("/waiting").await["journals"][0]["threads"];
    assert_eq!(column(&waiting[0]["suspensions"], "id"), json!(["first", "overdue"]));

    let page = site.page("/threads/local/t%2Fc%2Fbilling").await;
    assert!(!page.contains("Approve") && !page.contains("art resume"), "{page}");
    assert!(page.contains(r#"<a href="/threads/local/t">its parent</a>"#), "{page}");
}

#[tokio::test]
async fn all_that_waits_is_paged_in_each_journal() {
    let (many, one, mut story) = (MemoryJournal::new(), MemoryJournal::new(), Story::asking("Tidy up."));
    story.suspend(ToolCall::new("shell", "{}"));
    for number in 0..25 {
        story.save(&many, &number.to_string()).await;
    }
    story.save(&one, "t").await;
    let site = Site::of(Hub::new().with_journal("many", many).with_journal("one", one)).await;

    assert_eq!(site.page("/waiting").await.matches(">Approve<").count(), 21);
    assert_eq!(column(&site.json("/waiting").await["journals"], "next"), json!([20, null]));
    let rest = column(&site.json("/waiting?journal=many&from=20").await["journals"][0]["threads"], "thread");
    assert_eq!(column(&rest, "id"), json!(["4", "3", "2", "1", "0"]));
}

#[tokio::test]
async fn a_large_team_hides_no_older_approval() {
    let journal = MemoryJournal::new();
    let mut older = Story::asking("Tidy up.");
    older.suspend(ToolCall::new("shell", "{}"));
    older.save(&journal, "older").await;
    let mut start = named("helper");
    start.parent = Some(Parent::new("team".into(), "run".into(), 4));
    let mut child = Story::default();
    child.add(Entry::RunStarted(start));
    child.suspend(ToolCall::new("shell", "{}"));
    for number in 0..1_000 {
        child.save(&journal, &format!("child-{number}")).await;
    }
    let site = Site::of(Hub::new().with_journal("local", journal)).await;

    let threads = column(&site.json("/waiting").await["journals"][0]["threads"], "thread");
    assert_eq!(column(&threads, "id"), json!(["older"]));
}
