use art_core::{
    ErrorKind, Media, Message, ToolCall, ToolOutput,
    journal::{Entry, Record, RunStart, RunStatus, ThreadStatus, Timestamp, ToolEnd},
};
use serde_json::json;

#[test]
fn a_record_is_one_line_and_a_newer_format_is_refused() {
    let mut record = Record::new(1, Message::user("Hello").into());
    record.at = Timestamp::from_millis(5);
    let line = record.to_json().unwrap();
    insta::assert_snapshot!(line, @r#"{"v":1,"seq":1,"at":5,"entry":{"type":"message","data":{"message":{"role":"user","parts":[{"type":"text","text":"Hello"}]}}}}"#);
    assert_eq!(Record::from_json(&line.replace(r#""seq""#, r#""later":true,"seq""#)).unwrap(), record);
    let error = Record::from_json(&line.replace(r#""v":1"#, r#""v":3"#)).unwrap_err();
    assert!(error.kind() == ErrorKind::Storage && error.message().contains("upgrade"), "{error}");
    assert!(error.needs_upgrade());
    assert!(!Record::from_json(&line.replace("message", "massage")).unwrap_err().needs_upgrade());
}

#[test]
fn a_record_has_the_lowest_format_that_can_express_it() {
    let format = |entry| json!(Record::new(0, entry))["v"].clone();
    let mut start = RunStart::new("loop", "any:model".parse().unwrap());
    assert_eq!(format(Entry::RunStarted(start.clone())), 1);
    start.credential = Some("acme".into());
    assert_eq!(format(Entry::RunStarted(start)), 2);
    assert_eq!(format(Entry::RunSuspended), 2);
    let finished = |output| Entry::ToolFinished(ToolEnd::new(ToolCall::new("look", "{}").reference().clone(), output));
    assert_eq!(format(finished(ToolOutput::text("Here."))), 1);
    assert_eq!(format(finished(ToolOutput::text("Here.").with_attachment(Media::from_bytes("image/png", "x")))), 2);
}

#[test]
fn an_unknown_record_that_allows_it_is_skipped_and_kept_whole() {
    let later =
        json!({"v": 7, "seq": 3, "at": 5, "skippable": true, "lane": "new", "entry": {"type": "note", "data": [1]}});
    let record = Record::from_json(&later.to_string()).unwrap();
    assert_eq!((record.seq, record.entry()), (3, &Entry::Skipped));
    assert_eq!(record.to_json().unwrap(), later.to_string());
}

#[test]
fn a_threads_status_is_one_word() {
    let statuses = [ThreadStatus::Running, ThreadStatus::Stopped(RunStatus::IterationLimit)];
    assert_eq!(json!(statuses), json!(["running", "iteration_limit"]));
    assert_eq!(serde_json::from_value::<[ThreadStatus; 2]>(json!(statuses)).unwrap(), statuses);
    assert_eq!(statuses.map(|status| status.to_string()), ["running", "iteration_limit"]);
}
