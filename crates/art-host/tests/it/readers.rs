//! Following a run.

use art_agent::RunEvent;
use art_core::{Error, ErrorKind, journal::MemoryJournal};
use art_testkit::{ScriptedModel, ScriptedReply};
use tokio::time::sleep;

use crate::support::*;

fn texts(events: &[RunEvent]) -> Vec<&str> {
    events.iter().filter_map(|event| if let RunEvent::Text(delta) = event { Some(&**delta) } else { None }).collect()
}

#[tokio::test(start_paused = true)]
async fn early_late_and_idle_readers_get_the_same_answer() {
    let world = World::new();
    let (host, other) = (world.host(), world.host());
    let run = host.start("desk", "slowly a b c d").thread("t").await.unwrap();
    let idle = run.events();
    let late = async {
        sleep(SECOND * 5 / 2).await;
        all(run.events()).await
    };
    let (early, late, remote) = tokio::join!(all(run.events()), late, all(other.follow("t", 0)));

    assert_eq!(texts(&early).len(), 4);
    assert!(texts(&late)[0].starts_with("a b"));
    for events in [early, late, remote, all(idle).await] {
        assert_eq!(screen(&events), ["a b c d"]);
        assert_eq!(events.iter().filter(|event| matches!(event, RunEvent::Finished(_))).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_cut_after_any_event_goes_on_from_its_last_position() {
    for cut in 1.. {
        let script = [
            ScriptedReply::text("One ")
                .with_wait(SECOND)
                .with_text("moment.")
                .with_tool_call("work", serde_json::json!({})),
            ScriptedReply::text("All ").with_wait(SECOND).with_text("done."),
        ];
        let host = World::with(MemoryJournal::new(), ScriptedModel::new(script)).host();
        let run = host.start("desk", "Go.").await.unwrap();
        let (mut events, mut seen) = (run.events(), Vec::new());
        while seen.len() < cut {
            let Some(event) = events.next().await else { return assert!(cut > 15) };
            seen.push(event.unwrap());
        }
        // The events of a record come together with its position, as one piece of a response does.
        let is_token = |event: &RunEvent| matches!(event, RunEvent::Text(_));
        let last = seen.iter().rposition(|event| matches!(event, RunEvent::Position(_)));
        if !seen[last.map_or(0, |last| last + 1)..].iter().all(is_token) {
            continue;
        }
        let Some(RunEvent::Position(position)) = last.map(|last| seen[last].clone()) else { continue };
        seen.extend(all(run.events_from(position)).await);
        assert_eq!(screen(&seen), ["One moment.", "All done."], "cut after {cut}");
        assert_eq!(seen.iter().filter(|event| matches!(event, RunEvent::ToolFinished(_))).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_died_with_its_host_does_not_stay_on_the_screen() {
    let script = [ScriptedReply::text("Wrong start").then_stall(), ScriptedReply::text("Right.")];
    let world = World::with(MemoryJournal::new(), ScriptedModel::new(script));
    let host = world.host();
    let mut events = host.start("desk", "Go.").thread("t").await.unwrap().events();
    let mut seen = Vec::new();
    while texts(&seen).is_empty() {
        seen.push(events.next().await.unwrap().unwrap());
    }
    kill(host).await;
    assert_eq!(events.next().await.unwrap().unwrap_err().kind(), ErrorKind::Interrupted);

    let position =
        seen.iter().rev().find_map(|event| if let RunEvent::Position(at) = event { Some(*at) } else { None });
    seen.extend(all(world.host().follow("t", position.unwrap())).await);
    assert_eq!(screen(&seen), ["Right."]);
}

#[tokio::test(start_paused = true)]
async fn the_text_of_a_failed_reply_is_taken_back() {
    let broken = ScriptedReply::text("Half").with_wait(SECOND).then_fail(Error::new(ErrorKind::Auth, "no"));
    let host = World::with(MemoryJournal::new(), ScriptedModel::new([broken])).host();
    let events = all(host.start("desk", "Go.").await.unwrap().events()).await;
    assert_eq!((texts(&events), screen(&events)), (vec!["Half"], vec![String::new()]));
}

#[tokio::test(start_paused = true)]
async fn a_childs_tokens_come_live_and_again_in_a_retelling() {
    let host = World::new().host();
    let live = all(host.start("desk", "delegate slowly a b c").thread("t").await.unwrap().events()).await;
    let retold = all(host.retell("t", 0)).await;
    let of_child = |events: &[RunEvent]| -> Vec<RunEvent> {
        let inner = |event: &RunEvent| match event {
            RunEvent::Child(child) if child.agent.as_deref() == Some("billing") => Some(child.event.clone()),
            _ => None,
        };
        events.iter().filter_map(inner).collect()
    };
    assert_eq!(texts(&of_child(&live)).len(), 3);
    for events in [live, retold] {
        assert_eq!(screen(&of_child(&events)), ["a b c"]);
        assert_eq!(screen(&events), ["", "done"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_has_seen_a_child_wait_sees_it_go_on() {
    let host = World::new().host();
    let waiting = host.start("desk", "delegate call refund").thread("t").await.unwrap().result().await.unwrap();
    let decided = host.decide("t", &waiting.suspensions[0].id, art_agent::Decision::approve()).await.unwrap();
    let ends = all(decided.events()).await.into_iter().filter_map(|event| match &event {
        RunEvent::Child(child) if let RunEvent::Finished(result) = &child.event => Some(result.status.to_string()),
        _ => None,
    });
    assert_eq!(ends.collect::<Vec<_>>(), ["suspended", "success"]);
}
