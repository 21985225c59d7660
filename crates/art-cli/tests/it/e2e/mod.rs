//! The hub and the chat page in a browser, with the real binaries and a real Redis. Only the model is synthetic.
//!
//! A browser takes long to start, so each test goes through several scenes in one.

mod browser;
mod chat;
mod daemon;
mod fleet;
mod jobs;
mod reading;
mod threads;

fn http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().timeout(daemon::PATIENCE * 2).build().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and redis-server; run `cargo xtask e2e`"]
async fn the_hub_tells_the_truth_about_threads() {
    let fleet = fleet::Fleet::start().await;
    threads::a_killed_run_is_told_from_a_living_one(&fleet).await;
    threads::questions_and_answers_are_found(&fleet).await;
    threads::a_delegates_call_is_approved_from_the_top_thread(&fleet).await;
    threads::a_workflow_shows_its_steps_and_timers(&fleet).await;
    reading::a_form_shows_all_of_a_call_and_keeps_its_buttons_in_sight(&fleet).await;
    reading::outputs_and_pictures_can_be_read(&fleet).await;
    reading::a_long_live_run_is_followed(&fleet).await;
    reading::the_overview_has_charts(&fleet).await;
    assert_eq!(fleet.browser.complaints().await, serde_json::json!([]));
    threads::a_second_decision_is_told_which_one_counted(&fleet).await;
    threads::each_hub_has_its_own_sign_in(&fleet).await;
    fleet.browser.close().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and redis-server; run `cargo xtask e2e`"]
async fn the_hub_tells_the_truth_about_jobs() {
    let mut fleet = fleet::Fleet::start().await;
    jobs::a_job_is_canceled_and_retried_once(&fleet).await;
    let worker = jobs::a_job_is_watched_to_its_end_and_traced(&fleet).await;
    jobs::a_suspended_run_is_approved_and_a_worker_finishes_it(&fleet).await;
    jobs::bad_endings_are_explained_and_keys_stay_out(&fleet).await;
    jobs::a_killed_worker_is_dead_and_a_canceled_run_takes_no_answer(&fleet, worker).await;
    assert_eq!(fleet.browser.complaints().await, serde_json::json!([]));
    jobs::a_page_says_when_redis_is_away(&mut fleet).await;
    fleet.browser.close().await;
}
