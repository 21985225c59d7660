use std::time::Duration;

use art_core::{ErrorKind, Tool, ToolContext, ToolExecutor, ToolOutput, ToolSpec};
use art_tools::{Builtins, FnTool, ToolRegistry};
use serde_json::{Value, json};

use crate::support::{assert_error, fixed, holding, shown};

/// For Rust readers only.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Half {
    /// An even number.
    number: u8,
    #[serde(default, rename = "extra")]
    _extra: Value,
}

fn half() -> FnTool {
    FnTool::new_with_context("half", "Halves.", async |Half { number, .. }, context: ToolContext| match number % 2 {
        0 => Ok(json!([number / 2, context.user()])),
        _ => Err(format!("{number} is odd")),
    })
}

async fn halve(arguments: impl ToString) -> String {
    shown(&holding(half()), "half", arguments, &ToolContext::new().with_user("u1")).await
}

#[tokio::test]
async fn a_function_gets_its_arguments_and_context_and_may_fail() {
    assert_eq!(halve(json!({"number": 8})).await, "[\n  4,\n  \"u1\"\n]");
    assert_eq!(halve(json!({"number": 7})).await, "[ERROR] 7 is odd");
}

#[test]
fn a_schema_describes_the_fields_and_not_the_type() {
    let schema = half().spec().parameters.clone();
    assert_eq!(schema["properties"]["number"]["description"], "An even number.");
    assert_eq!((schema.get("title"), schema.get("description")), (None, None));
    assert_eq!(fixed("t", ToolOutput::text("")).spec().parameters, json!({"type": "object", "properties": {}}));
}

#[tokio::test]
async fn bad_arguments_get_an_error_to_correct_them_by() {
    assert_error(&halve(r#"{"number": 1"#).await, r#"You sent: {"number": 1"#);
    assert_error(&halve("[2]").await, "must be a JSON object");
    assert_error(&halve("").await, "\"number\" is a required property");
    assert_error(&halve(json!({"number": "two"})).await, "at /number");
}

#[tokio::test]
async fn input_limits_are_exact() {
    let nested = |arrays| format!(r#"{{"number": 2, "extra": {}{}}}"#, "[".repeat(arrays), "]".repeat(arrays));
    assert!(halve(nested(9)).await.contains("u1"));
    assert_error(&halve(nested(10)).await, "limit of 10");
    assert_error(&halve(nested(90_000)).await, "limit of 10");
    assert_error(&halve(nested(1_000_000)).await, "more than 100000 values");
    let long = |bytes| json!({"number": 2, "extra": ["", "x".repeat(bytes)]});
    assert!(halve(long(1_000_000)).await.contains("u1"));
    assert_error(&halve(long(1_000_001)).await, "/extra/1 has 1000001 bytes; the limit is 1000000");
}

#[tokio::test]
async fn checks_come_in_order() {
    let registry = holding(half().with_spec(ToolSpec::needing_approval));
    let context = ToolContext::new().with_denied(["GONE"]);
    assert_error(&shown(&registry, "gone", "{", &context).await, "not valid JSON");
    assert_error(&shown(&registry, "gone", "{}", &context).await, "not permitted");
    assert_error(&shown(&registry, "Half", "{}", &context).await, "no tool named `Half`. The tools are: half.");
    assert_error(&shown(&registry, "half", "{}", &context).await, "required");
    assert!(shown(&registry, "half", json!({"number": 2}), &context).await.starts_with("[NEEDS APPROVAL]"));
}

#[test]
fn offers_are_sorted_filtered_and_shared_until_a_change() {
    let registry = ToolRegistry::new();
    for name in ["c", "a", "b"] {
        registry.register(fixed(name, ToolOutput::text(""))).unwrap();
    }
    let names = |context: &ToolContext| registry.offered(context).iter().map(|it| it.name.clone()).collect::<String>();
    let (all, some) = (ToolContext::new(), ToolContext::new().with_allowed(["A", "b"]).with_denied(["B"]));
    let before = registry.offered(&all);
    assert_eq!([names(&all), names(&some), names(&ToolContext::new().with_allowed([""; 0]))], ["abc", "a", ""]);
    assert_eq!(before.as_ptr(), registry.clone().offered(&all).as_ptr());
    assert!(registry.remove("b") && !registry.remove("b"));
    registry.register(fixed("a", ToolOutput::text("")).with_spec(ToolSpec::read_only)).unwrap();
    assert_eq!((names(&all).as_str(), registry.offered(&some)[0].read_only), ("ac", true));
}

#[test]
fn a_bad_schema_or_an_unknown_built_in_is_a_configuration_error() {
    let broken = half().with_spec(|_| ToolSpec::new("broken", "", json!({"type": 5})));
    let error = ToolRegistry::new().register(broken).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidConfig && error.message().contains("`broken`"), "{error}");
    assert!(error.message().contains("at /type: "), "{error}");
    assert!(Builtins::new().registry(["calc"]).unwrap_err().message().contains("calculator, http_fetch"));
}

#[tokio::test(start_paused = true)]
async fn a_hang_or_a_panic_is_an_error_result() {
    let hanging = |name| FnTool::new(name, "", |(): ()| std::future::pending::<String>());
    let registry = holding(hanging("usual")).with_timeout(Duration::from_secs(7));
    registry.register(hanging("own").with_spec(|spec| spec.with_timeout(Duration::from_secs(900)))).unwrap();
    registry
        .register(FnTool::new("broken", "", |(): ()| -> std::future::Ready<String> { panic!("no {}", 1) }))
        .unwrap();
    for (name, words) in [("usual", "after 7s"), ("own", "after 900s"), ("broken", "panicked: no 1")] {
        assert_error(&shown(&registry, name, "", &ToolContext::new()).await, words);
    }
}

#[test]
fn built_ins_declare_what_they_do() {
    let context = ToolContext::new();
    let offered = Builtins::new().registry(Builtins::names()).unwrap().offered(&context);
    let those =
        |have: fn(&ToolSpec) -> bool| offered.iter().filter(|it| have(it)).map(|it| &*it.name).collect::<Vec<_>>();
    assert_eq!(those(|it| it.read_only), ["calculator", "list_directory", "read_file", "search_files"]);
    assert_eq!(those(|it| it.idempotent && !it.read_only), ["write_file"]);
    assert!(those(|_| true).into_iter().eq(Builtins::names()));
}

#[tokio::test]
async fn a_struct_is_returned_as_json() {
    let tool =
        FnTool::new("t", "Gives a pair.", async |()| art_tools::Json(std::collections::BTreeMap::from([("a", 1)])));
    assert_eq!(shown(&holding(tool), "t", "", &ToolContext::new()).await, "{\n  \"a\": 1\n}");
}

#[test]
fn arguments_that_are_no_object_are_refused_at_registration() {
    let error = ToolRegistry::new().with(FnTool::new("t", "Takes a number.", async |_: u32| ())).unwrap_err();
    assert!(error.message().contains("must be an object, not of type integer"), "{error}");
}

#[tokio::test]
async fn a_preview_of_another_type_says_so() {
    let tool = half().with_preview(async |_: Vec<u8>, _| Some("never".into()));
    let preview = art_core::Tool::preview(&tool, &json!({"number": 2}), &ToolContext::new()).await.unwrap();
    assert!(preview.starts_with("No preview. Wrong arguments"), "{preview}");
}

#[tokio::test(start_paused = true)]
async fn a_tool_has_five_minutes() {
    for (seconds, words) in [(299, "woke"), (1_000_000, "timed out after 300s")] {
        let nap = FnTool::new("nap", "", move |(): ()| async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            "woke".to_owned()
        });
        assert!(shown(&holding(nap), "nap", "", &ToolContext::new()).await.contains(words));
    }
}
