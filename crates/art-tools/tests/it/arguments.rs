//! Arguments as models write them.

use art_core::{Admission, Approval, ToolCall, ToolContext, ToolExecutor, ToolSpec};
use art_tools::{Builtins, FnTool, Json};
use serde_json::{Value, json};

use crate::support::{Folder, assert_error, holding, shown};

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Order {
    count: u32,
    #[serde(default)]
    tags: Vec<String>,
    delivery: Option<Delivery>,
}

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(tag = "by")]
enum Delivery {
    Post { code: String },
    Courier { code: i64 },
}

fn order() -> FnTool {
    FnTool::new("order", "Orders.", async |order: Order| Json(order)).with_spec(ToolSpec::needing_approval)
}

#[tokio::test]
async fn the_tool_the_approver_and_the_journal_get_the_same_mended_arguments() {
    let meant = json!({"count": 2, "tags": [], "delivery": {"by": "Courier", "code": 7}});
    let written = [
        json!({"count": 2.0, "tags": [], "delivery": {"by": "Courier", "code": 7.0}}),
        json!({"count": "2", "tags": "[]", "delivery": "{\"by\": \"Courier\", \"code\": \"7\"}"}),
        json!(meant.to_string()),
        json!(json!(meant.to_string()).to_string()),
    ];
    let registry = holding(order());
    for arguments in written {
        let call = ToolCall::new("order", arguments.to_string());
        assert_eq!(registry.mended_arguments(&call), Some(meant.to_string()));
        let suspending = ToolContext::new().with_approver(Approval::Suspend);
        let Admission::Suspend(request) = registry.admit(&call, &suspending).await else { panic!("{arguments}") };
        assert_eq!(request.call, call.with_arguments(meant.to_string()));
        let got = shown(&registry, "order", arguments, &ToolContext::new().with_autonomous(false)).await;
        assert_eq!(serde_json::from_str::<Value>(&got).unwrap(), meant);
    }
}

#[test]
fn only_a_call_that_mending_makes_valid_is_changed() {
    let mended = |arguments: &str| holding(order()).mended_arguments(&ToolCall::new("order", arguments));
    assert_eq!(mended(r#"{"count": 1, "tags": null}"#).as_deref(), Some(r#"{"count":1}"#));
    for unchanged in [r#"{ "count": 1, "delivery": null }"#, r#"{"count": "1", "tags": 3}"#, r#"{"count": 1.5}"#, "{"] {
        assert_eq!(mended(unchanged), None, "{unchanged}");
    }
}

#[tokio::test]
async fn nobody_is_asked_about_arguments_that_cannot_be_decoded() {
    let refusal = shown(&holding(order()), "order", json!({"count": 1_u64 << 40}), &ToolContext::new()).await;
    assert_error(&refusal, "expected u32");
}

#[tokio::test]
async fn limits_hold_for_what_comes_out_of_a_string() {
    let deep = format!("{{\"a\": {}{}}}", "[".repeat(10), "]".repeat(10));
    let arguments = json!({"expression": "1", "scope": deep});
    assert_error(&Folder::new().call("calculator", arguments).await, "limit of 10");
}

#[tokio::test]
async fn an_unknown_argument_is_refused_and_the_nearest_named() {
    let folder = Folder::new();
    let cases = [
        ("shell", json!({"command": "touch made", "cwd": "build"}), "`cwd` (did you mean `working_directory`?)"),
        ("shell", json!({"command": "touch made", "timeout": "5"}), "`timeout` (did you mean `timeout_secs`?)"),
        ("shell", json!({"cmd": "touch made"}), "`cmd` (did you mean `command`?)"),
        ("write_file", json!({"file_path": "made", "content": ""}), "`file_path` (did you mean `path`?)"),
        ("write_file", json!({"path": "made", "content": "", "append": true}), "no argument `append`. Its"),
        ("search_files", json!({"pattern": "a", "ignoreCase": true}), "did you mean `ignore_case`?"),
    ];
    for (tool, arguments, words) in cases {
        assert_error(&folder.call(tool, arguments).await, words);
    }
    assert!(!folder.path("made").exists());
    for tool in Builtins::names() {
        assert_error(&folder.call(tool, json!({"other": 1})).await, "no argument `other`");
    }
    let own = shown(&holding(order()), "order", json!({"count": 1, "tag": []}), &ToolContext::new()).await;
    assert_error(&own, "did you mean `tags`?");
}
