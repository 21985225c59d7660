//! Long and odd content, on synthetic threads.

use art_core::{
    ApprovalRequest, Cost, Media, Message, Metadata, Part, ProviderConfig, Role, ToolCall, ToolOutput, Usage,
    journal::{
        Entry, Journal, ModelReply, Record, RunEnd, RunStart, RunStatus, Suspension, SuspensionKind, Timestamp, ToolEnd,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::fleet::Fleet;

fn asking(question: impl Into<Message>) -> [Entry; 2] {
    [Entry::RunStarted(RunStart::new("loop", ProviderConfig::new("lab", "plain"))), question.into().into()]
}

fn tool_use(output: ToolOutput) -> [Entry; 2] {
    let call = ToolCall::new("look", "{}").reference().clone();
    [Entry::ToolStarted(call.clone()), Entry::ToolFinished(ToolEnd::new(call, output))]
}

pub(super) async fn a_form_shows_all_of_a_call_and_keeps_its_buttons_in_sight(fleet: &Fleet) {
    let call =
        ToolCall::new("write_file", "{\"path\": \"a\u{202e}txt.sh\", \"order\": 123456789012345678901234567890}");
    let mut request = ApprovalRequest::new(call, "it writes a file");
    request.preview = Some((0..1500).map(|line| format!("+line {line}\n")).collect());
    let wait = Entry::Suspended(Suspension::new("w", SuspensionKind::Approval, request));
    fleet.write("diff", asking("Rewrite the file.").into_iter().chain([wait])).await;

    let browser = fleet.open("/threads/local/diff").await;
    for shown in [r"a\u{202e}txt.sh", "123456789012345678901234567890", "1,500 lines", "+line 1499"] {
        browser.see(".question", shown).await;
    }
    browser.wait_until("document.querySelector('.buttons').getBoundingClientRect().bottom < innerHeight").await;
    browser.assert_side_by_side("button[value=true]", "button[value=false]").await;
    browser.screenshots("diff").await;
}

pub(super) async fn outputs_and_pictures_can_be_read(fleet: &Fleet) {
    let png = Media::from_bytes("image/png", BASE64_STANDARD.decode(fleet.browser.picture().await).unwrap());
    let svg = Media::from_bytes("image/png", "<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>");
    let parts = [Part::text("What is on these?"), Part::Image(png.clone()), Part::Image(svg)];
    let text = format!(
        "max_token = 16384000\n/items?sort_key=date\npage_token=abcd1234\n{}last\nline",
        "a \"row\"\n".repeat(2000)
    );
    let entries = asking(Message::new(Role::User, parts))
        .into_iter()
        .chain(tool_use(ToolOutput::text(text).with_attachment(png)));
    fleet.write("seen", entries).await;

    let browser = fleet.open("/threads/local/seen").await;
    browser.click("#step-1 summary").await;
    browser.click("#step-2 summary").await;
    browser.see("#step-2 pre", "max_token = 16384000\n/items?sort_key=date\npage_token=[hidden]").await;
    browser.evaluate("document.querySelector('#step-2 img').scrollIntoView()").await;
    browser
        .wait_until(
            "[...document.querySelectorAll('main img')].map((it) => it.naturalWidth > 0).join() === 'true,true'",
        )
        .await;
    browser.screenshots("pictures").await;
    browser.click("#step-2 .excerpt a[href$='/records/3']").await;
    browser.see("#texts pre", "a \"row\"\nlast\nline").await;
    browser.screenshots("record").await;
    browser.click("#texts a[href$='reveal=true']").await;
    browser.see("#texts pre", "page_token=abcd1234").await;
}

pub(super) async fn a_long_live_run_is_followed(fleet: &Fleet) {
    let steps = |numbers: std::ops::Range<u32>| numbers.flat_map(|it| tool_use(ToolOutput::text(format!("star {it}"))));
    let _claim = fleet.journal.claim(&"long".into()).await.unwrap();
    fleet.write("long", asking("Count the stars.").into_iter().chain(steps(0..150))).await;
    let end_is_in_sight =
        "document.querySelector('#timeline > :last-child').getBoundingClientRect().bottom <= innerHeight";

    let browser = fleet.open("/threads/local/long").await;
    browser.wait_until(end_is_in_sight).await;
    fleet.open("/threads/local/long?from=0").await.click("a[rel=last]").await;
    browser.see("#timeline > :last-child", "star 149").await;
    fleet.write("long", steps(150..160)).await;
    browser.see("#timeline > :last-child", "star 159").await;
    browser.wait_until(end_is_in_sight).await;

    browser.click("#step-130 summary").await;
    fleet.write("long", steps(160..200)).await;
    browser.see("#timeline > :last-child", "star 199").await;
    browser.see("#step-130[open] pre", "star 64").await;
}

pub(super) async fn the_overview_has_charts(fleet: &Fleet) {
    let day_ago = Timestamp::now().as_millis() - 22 * 3_600_000;
    for run in 0..120_u64 {
        let mut start = RunStart::new("loop", ProviderConfig::new("lab", if run % 3 == 0 { "large" } else { "small" }));
        start.name = Some(if run % 3 == 0 { "research" } else { "support" }.into());
        let metadata = Metadata::new().with_usage(Usage::new(9000, 400).with_cost(Cost::from_usd(0.25)));
        let reply = Entry::ModelReplied(ModelReply::new(Message::assistant("So."), metadata));
        let end = Entry::RunEnded(RunEnd::new(if run % 20 == 0 { RunStatus::Error } else { RunStatus::Success }));
        let mut records = [Record::new(0, Entry::RunStarted(start)), Record::new(1, reply), Record::new(2, end)];
        for record in &mut records {
            let took = if run % 3 == 0 { 3000 } else { 800 } + run * 37 % 900;
            record.at = Timestamp::from_millis(day_ago + run * run * 7 % 127 * 600_000 + record.seq * took);
        }
        fleet.journal.append(&format!("run{run}").into(), &records).await.unwrap();
    }
    let browser = fleet.open("/overview").await;
    browser.see("#groups tbody tr", "$20.00").await;
    assert_eq!(browser.evaluate("document.querySelectorAll('.chart svg').length").await, 4);
    browser.screenshots("overview").await;
    browser.click("a[href$='by=model']").await;
    browser.see("#legend", "lab:large").await;
    let groups = fleet.json("/overview?by=model&range=week").await["groups"].take();
    assert_eq!(
        [&groups[1]["name"], &groups[1]["runs"], &groups[1]["failed_runs"]],
        [&json!("lab:large"), &json!(40), &json!(2)]
    );
    fleet.open("/threads/local/run1").await.see("[data-kind=model] .tokens", "9,000 in · 400 out · $0.25").await;
}
