use art_agent::Agent;
use art_core::{
    Error, ErrorKind, Media, Message, Notice, NoticeKind, Part, Role, Text, ToolCall, ToolOutput, ToolSpec,
    journal::{
        Decision, Entry, ItemChange, ItemStatus, Journal, JournalExt, Lane, MemoryJournal, ModelFailure, ModelRequest,
        Plan, PromptRef, RunEnd, RunStatus, TodoItem,
    },
};
use art_hub::Hub;
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::support::{Site, Story, column};

async fn showing(story: &Story) -> (Site, MemoryJournal) {
    let journal = MemoryJournal::new();
    story.save(&journal, "t").await;
    (Site::of(Hub::new().with_journal("local", journal.clone())).await, journal)
}

fn plan(items: &[(&str, ItemStatus)]) -> Entry {
    let mut plan = Plan::default();
    for (id, status) in items {
        let item = plan.items.push_mut(TodoItem::default());
        (item.id, item.status) = (id.to_string(), *status);
    }
    Entry::Planned(plan)
}

#[tokio::test]
async fn each_journal_has_its_own_searchable_list() {
    let (local, other) = (MemoryJournal::new(), MemoryJournal::new());
    Story::asking("Round the invoices").save(&local, "a").await;
    Story::asking("Water the plants").save(&local, "b").await;
    let site = Site::of(Hub::new().with_journal("local", local).with_journal("other", other)).await;

    assert_eq!(column(&site.json("/threads").await["threads"], "id"), json!(["b", "a"]));
    assert_eq!(column(&site.json("/threads/local?q=+INVOICE").await["threads"], "id"), json!(["a"]));
    assert!(site.page("/threads?q=ferns").await.contains("No thread matches"));
    assert!(site.page("/threads/other").await.contains("No threads yet"));
}

#[tokio::test]
async fn any_id_can_be_followed_from_the_list() {
    for id in ["a/b?c#d e%", "..", ".", "~..", "~x", "日本"] {
        let journal = MemoryJournal::new();
        Story::asking("Hello").save(&journal, id).await;
        let site = Site::of(Hub::new().with_journal("local", journal)).await;
        let list = site.page("/threads").await;
        let link = list.split(r#"class="lead"><a href=""#).nth(1).unwrap().split('"').next().unwrap();
        assert_eq!(site.json(link).await["thread"]["id"], id);
    }
}

#[tokio::test]
async fn a_run_is_a_timeline_of_calls_and_tools() {
    let mut story = Story::asking("What is 6 * 7?");
    story.use_tool(ToolCall::new("calculator", r#"{"expression":"6*7"}"#), ToolOutput::error("out of ink"));
    story.lane = Lane::Step("2".into());
    story.request();
    for kind in [NoticeKind::Retry, NoticeKind::Retry, NoticeKind::Fallback] {
        story.add(Entry::Notice(Notice::new(kind, "the model is busy")));
    }
    story.reply([Part::Reasoning(Text::new("Six sevens.")), Part::text("42")]);
    story.request();
    story.add(Entry::ModelFailed(ModelFailure::new(Error::new(ErrorKind::Quota, "no credit"))));
    story.add(Entry::RunEnded(RunEnd::new(RunStatus::Partial)));
    let (site, _) = showing(&story).await;

    let steps = &site.json("/threads/local/t").await["steps"];
    assert_eq!(
        column(steps, "title"),
        json!(["Run", "System", "User", "Model", "calculator", "Model", "Model", "End"])
    );
    assert_eq!(column(steps, "duration_ms"), json!([null, null, null, 100, 100, 400, 100, 1400]));
    assert_eq!(column(steps, "state"), json!([null, null, null, null, "failed", null, "failed", "partial"]));
    assert_eq!(column(&steps[4]["excerpts"], "text"), json!(["{\n  \"expression\": \"6*7\"\n}", "[ERROR] out of ink"]));
    let page = site.page("/threads/local/t").await;
    for shown in ["retry ×2", ">fallback<", "1,200 in · 34 out", "item 2", "/threads/local/t/calls/7", "no credit"] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    assert!(page.contains(r#"<details class="excerpt"><summary>Thinking</summary>"#));
    assert!(page.contains(r#"<rect x="28.57%" width="57.14%""#), "{page}");
}

#[tokio::test]
async fn a_call_that_a_killed_process_left_open_is_not_shown_as_running() {
    let mut story = Story::asking("Hello");
    story.request();
    story.add(Entry::RunResumed);
    story.request();
    let (site, journal) = showing(&story).await;

    let claim = journal.claim(&"t".into()).await.unwrap();
    let steps = &site.json("/threads/local/t").await["steps"];
    assert_eq!(column(steps, "state"), json!([null, null, null, "interrupted", null, "running"]));
    assert_eq!(site.json("/threads?q=hello&status=interrupted").await["threads"], json!([]));
    claim.release().await;
    let steps = &site.json("/threads/local/t").await["steps"];
    assert_eq!(column(steps, "state"), json!([null, null, null, "interrupted", null, "interrupted"]));
    assert!(site.page("/threads/local/t").await.contains("<pre>art resume t</pre>"));
    assert_eq!(column(&site.json("/threads?q=hello&status=interrupted").await["threads"], "id"), json!(["t"]));
}

#[tokio::test]
async fn the_todo_list_is_what_folding_every_record_gives() {
    use ItemStatus::{Completed, Failed, InProgress, Pending};
    let change = |id: &str, status, result: &str| Entry::ItemChanged(ItemChange::new(id, status, Some(result.into())));
    let mut story = Story::asking("Plan a trip");
    story.add(plan(&[("1", Pending), ("2", Pending), ("3", Pending)]));
    story.add(change("1", Completed, "kept"));
    story.add(change("2", Failed, "forgotten"));
    story.add(plan(&[("1", Completed), ("2", Pending), ("4", Pending)]));
    story.add(change("4", InProgress, "half"));
    let (site, _) = showing(&story).await;

    let mut folded = Plan::default();
    story.records.iter().for_each(|record| folded.apply(record));
    let items = &site.json("/threads/local/t").await["plan"]["items"];
    assert_eq!(column(items, "result"), json!(["kept", null, "half"]));
    for field in ["id", "status", "result"] {
        assert_eq!(column(items, field), column(&json!(folded.items), field));
    }
}

#[tokio::test]
async fn a_prompt_is_its_system_record_its_spans_and_its_tools() {
    let mut story = Story::asking("Left out");
    let tools =
        story.add(Entry::ToolsOffered([ToolSpec::new("clock", "Tells the time.", json!({}))].into_iter().collect()));
    for message in [Message::user("second"), Message::system("stale"), Message::assistant("third"), "first".into()] {
        story.add(message.into());
    }
    let mut prompt = PromptRef::default();
    (prompt.system, prompt.spans) = (Some(1), vec![(7, 7), (9, 2), (3, 6)]);
    let mut request = ModelRequest::new(prompt);
    request.tools = Some(tools);
    let seq = story.add(Entry::ModelRequested(request));
    let (site, _) = showing(&story).await;

    let prompt = site.json(&format!("/threads/local/t/calls/{seq}")).await;
    let texts: Vec<_> = prompt["messages"].as_array().unwrap().iter().map(|sent| &sent["parts"][0]["text"]).collect();
    assert_eq!(texts, ["Be brief.", "first", "second", "third"]);
    assert_eq!(column(&prompt["tools"], "label"), json!(["clock"]));
}

#[tokio::test]
async fn a_long_text_is_cut_and_links_to_all_of_it() {
    let (site, _) = showing(&Story::asking(&format!("{}the end", "é".repeat(10_000)))).await;
    let page = site.page("/threads/local/t").await;
    assert!(
        page.contains(r#"2,007 more characters. <a href="/threads/local/t/records/2">"#) && !page.contains("the end")
    );
    assert!(site.page("/threads/local/t/records/2").await.contains("the end"));
}

#[tokio::test]
async fn a_decision_is_recorded_once_and_only_for_the_call_that_was_seen() {
    let mut story = Story::asking("Tidy up.");
    story.suspend(ToolCall::new("shell", r#"{"command":"make clean"}"#));
    let (site, journal) = showing(&story).await;
    let decide = |id: &str| {
        site.post("/api/threads/local/t/decision", json!({"suspension": id, "approved": false, "reason": "Not now."}))
    };
    assert!(site.page("/threads/local/t").await.contains("May <code>shell</code> run?"));

    assert_eq!(decide("an-earlier-wait").await.status, 409);
    assert_eq!(decide("wait").await.body, r#"{"requeued":false}"#);
    let late = decide("wait").await;
    assert!(late.status == 409 && late.body.contains("it was denied on"), "{}", late.body);

    let records = journal.read_all(&"t".into()).await.unwrap();
    let [.., last] = &records[..] else { panic!("no records") };
    let Entry::Resolved(resolution) = last.entry() else { panic!("{last:?}") };
    assert_eq!((last.seq, &resolution.decision), (6, &Decision::deny().with_reason("Not now.")));
    let page = site.page("/threads/local/t").await;
    assert!(page.contains("<pre>art resume t</pre>") && page.contains(">denied<") && !page.contains("<textarea"));
}

#[tokio::test]
async fn the_resume_command_quotes_an_odd_id() {
    let (journal, mut story) = (MemoryJournal::new(), Story::asking("Tidy up."));
    story.suspend(ToolCall::new("shell", "{}"));
    story.save(&journal, "it's;x").await;
    let site = Site::of(Hub::new().with_journal("local", journal)).await;
    let page = site.page("/threads/local/it's;x").await.replace("&#39;", "'");
    assert!(page.contains(r"art resume -- 'it'\''s;x'"), "{page}");
}

#[tokio::test]
async fn only_a_picture_is_served_and_as_what_it_is() {
    let (gif, mut story) = (b"GIF89a and so on", Story::asking("Look."));
    let media = [
        Media::from_bytes("text/html", gif),
        Media::from_bytes("image/png", "<svg onload=alert(1)></svg>"),
        Media::from_bytes("application/pdf", "%PDF-1.7 and so on"),
        Media::from_url("image/png", "https://other.example/a.png"),
    ];
    story.add(Message::new(Role::User, media.map(Part::Image)).into());
    let call = story.request();
    let (site, _) = showing(&story).await;

    let picture = site.get("/threads/local/t/records/3/pictures/0").await;
    assert_eq!((picture.headers["content-type"].as_bytes(), picture.body.as_bytes()), (&b"image/gif"[..], &gif[..]));
    for index in 1..5 {
        assert_eq!(site.get(&format!("/threads/local/t/records/3/pictures/{index}")).await.status, 404);
    }
    assert_eq!(site.page(&format!("/threads/local/t/calls/{call}")).await.matches("<figure>").count(), 1);
}

#[tokio::test]
async fn a_fork_is_refused_where_a_call_is_open_or_its_id_is_taken() {
    let (site, journal) = showing(&Story::default()).await;
    let model = ScriptedModel::new([ScriptedReply::tool_call("clock", json!({})), ScriptedReply::text("Noon.")]);
    let agent = Agent::builder(model, "lab:small".parse().unwrap()).journal(journal.clone()).build();
    agent.run("What time is it?").thread("t").await.unwrap();
    let steps = site.json("/threads/local/t").await["steps"].take();
    let fork = |point| site.post("/api/threads/local/t/fork", point);

    let steps = steps.as_array().unwrap();
    let points: Vec<_> = steps.iter().filter_map(|step| step["fork_at"].as_u64()).collect();
    assert_eq!(points.len(), 4, "{steps:?}");
    for at in points {
        assert_eq!(fork(json!({"at": at, "id": format!("copy{at}")})).await.body, format!(r#"{{"id":"copy{at}"}}"#));
    }
    let asking = steps.iter().find(|step| step["kind"] == "model").unwrap();
    let refusal = fork(json!({"at": asking["end_seq"]})).await;
    assert!(refusal.status == 409 && refusal.body.contains("nearest settled"), "{}", refusal.body);
    assert_eq!(fork(json!({"id": "t"})).await.status, 409);
    assert_eq!(site.post("/api/threads/local/none/fork", json!({})).await.status, 404);
}
