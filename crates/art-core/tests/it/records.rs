use art_core::{
    ErrorKind, Message,
    journal::{Record, RunStatus, ThreadStatus, Timestamp},
};
use serde_json::json;

#[test]
fn a_record_is_one_line_and_a_newer_format_is_refused() {
    let mut record = Record::new(1, Message::user("Hello").into());
    record.at = Timestamp::from_millis(5);
    let line = record.to_json().unwrap();
    insta::assert_snapshot!(line, @r#"{"v":1,"seq":1,"at":5,"entry":{"type":"message","data":{"message":{"role":"user","parts":[{"type":"text","text":"Hello"}]}}}}"#);
    assert_eq!(Record::from_json(&line.replace(r#""seq""#, r#""later":true,"seq""#)).unwrap(), record);
    let error = Record::from_json(&line.replace(r#""v":1"#, r#""v":2"#)).unwrap_err();
    assert!(error.kind() == ErrorKind::Storage && error.message().contains("upgrade"), "{error}");
}

#[test]
fn a_threads_status_is_one_word() {
    let statuses = [ThreadStatus::Running, ThreadStatus::Stopped(RunStatus::IterationLimit)];
    assert_eq!(json!(statuses), json!(["running", "iteration_limit"]));
    assert_eq!(serde_json::from_value::<[ThreadStatus; 2]>(json!(statuses)).unwrap(), statuses);
    assert_eq!(statuses.map(|status| status.to_string()), ["running", "iteration_limit"]);
}
