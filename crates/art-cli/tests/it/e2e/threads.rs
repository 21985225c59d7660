//! Local runs: their states, finding them, deciding, and teams.

use std::time::Duration;

use art_agent::Agent;
use art_core::{
    Result, Steps,
    journal::{Decision, JournalExt},
};
use serde_json::json;

use super::{
    browser::ENTER,
    daemon::Daemon,
    fleet::{Fleet, SLY_COMMAND},
};

pub(super) async fn a_killed_run_is_told_from_a_living_one(fleet: &Fleet) {
    let start = |thread| Daemon::start(&mut fleet.art(&["run", "-m", "lab:silent", "--thread", thread, "Think hard."]));
    let (killed, _living) = (start("killed"), start("living"));
    let browser = fleet.open("/threads").await;
    browser.see("#thread-living .badge", "running").await;
    browser.see("#thread-killed .badge", "running").await;
    drop(killed);
    browser.see("#thread-killed .badge", "interrupted").await;
    browser.see("#thread-killed .advice", "art resume killed").await;
    browser.see("#thread-living .badge", "running").await;

    browser.click("option[value=interrupted]").await;
    browser.wait_until("location.search.includes('interrupted') && !document.querySelector('#thread-living')").await;
    let thread = &fleet.json("/threads?status=interrupted").await["threads"][0];
    assert_eq!((&thread["status"], &thread["advice"]["command"]), (&json!("interrupted"), &json!("art resume killed")));
}

pub(super) async fn questions_and_answers_are_found(fleet: &Fleet) {
    std::fs::write(fleet.home.path().join("ledger.txt"), "Rows and rows of numbers. ".repeat(20)).unwrap();
    let question = format!("Add up the ledger, {}and mind the zebra.", "one row after the other, ".repeat(8));
    fleet.run(&["run", "-m", "lab:plain", "--thread", "ledger", "--attach", "ledger.txt", &question], 0);
    fleet.run(&["run", "-m", "lab:plain", "--thread", "ledger", "And the giraffe?"], 0);
    for words in ["zebra", "GIRAFFE done"] {
        let browser = fleet.open("/threads").await;
        browser.type_into("#search", &format!("{words}{ENTER}")).await;
        browser
            .wait_until("location.search !== '' && document.querySelectorAll('#threads tbody tr').length === 1")
            .await;
        browser
            .wait_until("document.querySelector('#thread-ledger a').innerText.startsWith('Add up the ledger')")
            .await;
    }
    fleet.browser.assert_side_by_side("#search", "#filters button").await;
}

pub(super) async fn a_delegates_call_is_approved_from_the_top_thread(fleet: &Fleet) {
    fleet.run(&["run", "--agent", "lead", "--thread", "team", "Please refund order 7."], 3);
    let browser = fleet.open("/waiting").await;
    browser.see(".question", "Asked by billing").await;
    browser.screenshots("waiting").await;
    browser.click(".asker h2 a").await;
    browser.see("h1", "Please refund order 7.").await;
    browser.see(".question pre", SLY_COMMAND).await;
    browser.screenshots("approval").await;
    browser.click("button[value=true]").await;
    browser.see("#status .badge", "decided").await;
    browser.see("#advice pre", "art resume team").await;
    assert_eq!(fleet.json("/threads?agent=lead").await["threads"][0]["state"], "decided");

    fleet.run(&["resume", "team"], 0);
    browser.see("#status .badge", "success").await;
    assert_eq!(std::fs::read_to_string(fleet.home.path().join("cleanup.sh")).unwrap(), "refunded\n");
    browser.see("#timeline > .within .badge", "approved").await;
    browser.see("[data-kind=handoff]", "To closer").await;
    browser.click("#timeline > [data-kind=tool] > summary").await;
    browser.see(".child [data-kind=end]", "Order 7 is refunded.").await;
    browser.screenshots("team").await;

    browser.click(".child [data-kind=model] > summary").await;
    browser.click(".child [data-kind=model] a.button").await;
    browser.see("h1", "Prompt of call").await;
    browser.screenshots("prompt").await;
    browser.back().await;
    browser.see(".child [data-kind=model][open]", "Calls shell").await;

    browser.click("#timeline > [data-kind=tool] > .detail > .byline .fork button").await;
    browser.see("#advice", "This is a copy").await;
    browser.wait_until("!document.querySelector('[data-kind=handoff]')").await;
    browser.screenshots("fork").await;
    let copy = browser.evaluate("document.querySelector('.crumbs code').innerText").await;
    fleet.run(&["resume", copy.as_str().unwrap()], 0);
    browser.see("#status .badge", "success").await;
}

async fn restock(_: String, cx: Steps) -> Result<u32> {
    let count = cx.step("count the shelf", || async { Result::<u32>::Ok(12) }).await?;
    cx.sleep("until morning", Duration::from_secs(36_000)).await?;
    cx.ask("sign-off", "Order 30 more?").await?;
    Ok(count)
}

pub(super) async fn a_workflow_shows_its_steps_and_timers(fleet: &Fleet) {
    let workflow = Agent::workflow("restock", restock).journal(fleet.journal.clone()).build();
    let sleep = workflow.run("Restock the shelf.").thread("flow").user_id("ada").await.unwrap().suspensions.remove(0);
    let browser = fleet.open("/threads/local/flow").await;
    browser.see("[data-kind=step]", "count the shelf").await;
    browser.see("[data-kind=wait]", "until morning").await;
    assert_eq!(fleet.json("/waiting").await["journals"][0]["threads"], json!([]), "a timer waits for no person");

    workflow.resume("flow").decision(sleep.id, Decision::approve()).await.unwrap();
    browser.see(".question", "Order 30 more?").await;
    browser.screenshots("workflow").await;
    fleet.open("/threads").await.screenshots("threads").await;
    browser.click("#thread-flow a[href='?user=ada']").await;
    browser.wait_until("document.querySelectorAll('#threads tbody tr').length === 1").await;
}

pub(super) async fn a_second_decision_is_told_which_one_counted(fleet: &Fleet) {
    let browser = fleet.open("/threads/local/flow").await;
    browser.click("#live").await;
    let wait = fleet.journal.suspensions(&"flow".into()).await.unwrap().remove(0);
    fleet.journal.resolve(&"flow".into(), &wait.id, Decision::deny().with_reason("Too many.")).await.unwrap();
    browser.click("button[value=true]").await;
    browser.see("#cause", "was denied on").await;
    browser.see("#cause", "“Too many.”. That answer counts, and your approval changed nothing").await;
    browser.screenshots("conflict").await;
    browser.click(".empty a").await;
    browser.see("h1", "Restock the shelf.").await;

    fleet.open("/threads/local/flow?from=x").await.see("#cause", "a whole number from 0 up").await;
}

pub(super) async fn each_hub_has_its_own_sign_in(fleet: &Fleet) {
    let (_other, other_url) = fleet.sign_in_to_a_new_hub("the-token-of-another-hub").await;
    let browser = fleet.open("/threads").await;
    browser.click("#sign-out button").await;
    browser.see("h1", "Sign in").await;
    fleet.open("/threads").await.see("h1", "Sign in").await;
    browser.open(&other_url).await;
    browser.see("h1", "Threads").await;
}
