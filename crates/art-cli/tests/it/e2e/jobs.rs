//! Jobs and workers.

use art_core::journal::Timestamp;
use art_queue::{Job, JobState};
use reqwest::Method;
use serde_json::json;

use super::{
    browser::ENTER,
    daemon::{Daemon, PATIENCE},
    fleet::{Fleet, MARKUP},
};

async fn submit(fleet: &Fleet, job: Job, model: &str) -> String {
    fleet.queue.submit(&job.with_model(&format!("lab:{model}").parse().unwrap())).await.unwrap()
}

/// Changes Redis as the passing of time would.
fn tamper(fleet: &Fleet, command: &[&str]) {
    let mut connection = redis::Client::open(fleet.redis.url()).unwrap().get_connection().unwrap();
    redis::cmd(command[0]).arg(&command[1..]).exec(&mut connection).unwrap();
}

pub(super) async fn a_job_is_canceled_and_retried_once(fleet: &Fleet) {
    let job = fleet.queue.submit(&Job::step("Never mind.")).await.unwrap();
    let browser = fleet.open(&format!("/jobs/{job}")).await;
    let places = "[...document.querySelectorAll('#actions button')].map((it) => it.getBoundingClientRect())";
    let before = browser.evaluate(places).await;
    browser.double_click("#cancel button").await;
    browser.see("#status .badge", "canceled").await;
    browser.see("#cancel button:disabled", "Cancel").await;
    assert_eq!(browser.evaluate(places).await, before, "a button has moved");
    assert_eq!(fleet.queue.depths().await.unwrap().of(JobState::Queued), 0);

    browser.double_click("#retry button").await;
    browser.see("#status", "Retry of").await;
    browser.click("#status a").await;
    browser.see("#retried", "Retried as").await;
    browser.see("#retry button:disabled", "Retry").await;
    let (_, again) = fleet.api(Method::POST, &format!("/jobs/{job}/retry")).await;
    assert_eq!(fleet.queue.depths().await.unwrap().of(JobState::Queued), 1);

    let retry = again["id"].as_str().unwrap();
    assert!(fleet.queue.cancel(retry).await.unwrap());
    tamper(fleet, &["DEL", &format!("savant:result:{retry}")]);
    tamper(fleet, &["LPOP", "savant:jobs:canceled"]);
    assert_eq!(fleet.api(Method::POST, &format!("/jobs/{retry}/cancel")).await.0, 409, "it has expired");
}

pub(super) async fn a_job_is_watched_to_its_end_and_traced(fleet: &Fleet) -> Daemon {
    let job = fleet.queue.submit(&Job::run(MARKUP)).await.unwrap();
    let (row, browser) = (format!("#job-{job}"), fleet.open("/jobs").await);
    browser.see(&format!("{row} .badge"), "queued").await;
    browser.see(&format!("{row} a"), MARKUP).await;
    browser.evaluate(&format!("(window.focused = document.querySelector('{row} a')).focus()")).await;
    let worker = fleet.worker();
    browser.see(&format!("{row} .badge"), "completed").await;
    assert_eq!(browser.evaluate("document.activeElement === window.focused").await, true, "focus was lost");
    assert_eq!(browser.evaluate("[window.ran, document.querySelector('main img')]").await, json!([null, null]));

    browser.type_into(&format!("{row} a"), ENTER).await;
    browser.see("#outcome", "It is 42.").await;
    browser.click("#trace").await;
    browser.see("[data-kind=tool] summary", "42").await;
    browser.see("h1", MARKUP).await;
    browser.click("[data-kind=model] summary").await;
    browser.click("[data-kind=model] a.button").await;
    browser.see("[data-role=user]", MARKUP).await;
    browser.back().await;
    browser.click("#job").await;
    browser.see(".crumbs code", &job).await;
    assert_eq!(fleet.model.received_requests().await.unwrap().len(), 2, "a canceled job must not reach the model");
    worker
}

pub(super) async fn a_suspended_run_is_approved_and_a_worker_finishes_it(fleet: &Fleet) {
    let (job, note) = (submit(fleet, Job::run("Write a note."), "writer").await, fleet.home.path().join("note.txt"));
    let browser = fleet.open(&format!("/jobs/{job}")).await;
    browser.see("#status .badge", "suspended").await;
    browser.click("#trace").await;
    browser.see("form h2", "write_file").await;
    browser.click("[data-kind=model] summary").await;
    browser.type_into("textarea", "Go ahead.").await;

    // Spoiling the form makes the next update mend it, and shows when it has.
    browser.evaluate("document.querySelector('form h2').remove()").await;
    browser.see("form h2", "write_file").await;
    let state = "[document.activeElement.value, document.querySelector('[data-kind=model]').open]";
    assert_eq!(browser.evaluate(state).await, json!(["Go ahead.", true]));
    assert!(!note.exists());

    browser.click("button[value=true]").await;
    browser.see("#status .badge", "success").await;
    browser.see("[data-kind=wait] .badge", "approved").await;
    assert_eq!(std::fs::read_to_string(note).unwrap(), "Hello");
}

pub(super) async fn bad_endings_are_explained_and_keys_stay_out(fleet: &Fleet) {
    const KEY: &str = "plainletterskey";
    let limited = submit(fleet, Job::run("Add for ever.").with_field("max_iterations", 2), "endless").await;
    let failed = submit(fleet, Job::step("Name a prime."), "broken").await;
    let mut keyed =
        fleet.art(&["jobs", "submit", "--wait", "--thread", "keyed", "-m", "lab:plain", "--key-from", "MINE"]);
    assert!(keyed.arg(format!("My key is {KEY}")).env("MINE", KEY).output().unwrap().status.success());

    let browser = fleet.open("/jobs").await;
    browser.see(&format!("#job-{limited} .badge[data-state=iteration_limit]"), "iteration limit").await;
    browser.see(&format!("#job-{limited} .advice"), "max_iterations").await;
    browser.see(&format!("#job-{failed} .badge"), "failed").await;
    browser.screenshots("jobs").await;
    assert_eq!(fleet.json(&format!("/jobs/{limited}")).await["summary"]["run_status"], "iteration_limit");
    fleet.open(&format!("/jobs/{failed}")).await.see("#outcome", "Sent to the model").await;
    browser.screenshots("job").await;

    let steps = fleet.json("/threads/redis/keyed").await["steps"].take();
    let seq_of = |title: &str| &steps.as_array().unwrap().iter().find(|step| step["title"] == title).unwrap()["seq"];
    let (prompt, record) =
        (format!("/keyed/calls/{}", seq_of("Model")), format!("/keyed/records/{}?reveal=true", seq_of("User")));
    for path in ["", "/keyed", &prompt, &record] {
        fleet.open(&format!("/threads/redis{path}")).await.see("main", "My key is [removed]").await;
        assert!(!browser.evaluate("document.documentElement.outerHTML").await.to_string().contains(KEY), "{path}");
    }
}

pub(super) async fn a_killed_worker_is_dead_and_a_canceled_run_takes_no_answer(fleet: &Fleet, worker: Daemon) {
    let waiting = submit(fleet, Job::run("Refund order 8.").with_agent("billing"), "billing").await;
    fleet.queue.wait(&waiting, PATIENCE).await.unwrap();
    let held = submit(fleet, Job::run("Think hard."), "silent").await;
    let browser = fleet.open("/workers").await;
    browser.see("#workers .jobs", &held).await;
    browser.see("#workers .badge", "alive").await;
    drop(worker);
    browser.see("#workers .badge", "dead").await;
    let dead = fleet.json("/workers").await["workers"][0].take();
    let silence = Timestamp::now().as_millis() - dead["last_seen"].as_u64().unwrap();
    assert!(silence < 60_000, "it was taken for alive for {silence} ms");
    browser.screenshots("workers").await;
    fleet.open(&format!("/jobs/{held}")).await.see("#status .badge", "stalled").await;
    browser.see("#advice", "Start a worker").await;

    fleet.open(&format!("/threads/redis/{waiting}")).await.see(".question", "Approve").await;
    assert!(fleet.queue.cancel(&waiting).await.unwrap() && fleet.queue.cancel(&held).await.unwrap());
    browser.see("#status .badge", "cancelled").await;
    browser.wait_until("!document.querySelector('.question')").await;
    fleet.open("/waiting").await.see("#nothing", "Nothing waits").await;

    tamper(fleet, &["SET", &format!("savant:workers:last_seen:{}", dead["id"].as_str().unwrap()), "1000"]);
    fleet.open("/workers").await.see(".empty", "No workers").await;
}

pub(super) async fn a_page_says_when_redis_is_away(fleet: &mut Fleet) {
    let job = fleet.queue.submit(&Job::step("Wait a while.")).await.unwrap();
    fleet.open(&format!("/jobs/{job}")).await.see("#status .badge", "queued").await;
    fleet.redis.stop();
    fleet.browser.see("#trouble", "Redis at 127.0.0.1").await;
    fleet.browser.screenshots("offline").await;
}
