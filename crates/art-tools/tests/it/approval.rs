use std::{sync::Arc, time::Duration};

use art_core::{
    Admission, Approval, ApprovalRequest, Approver, Effect, ToolCall, ToolCategory, ToolContext, ToolExecutor,
    ToolOutput, async_trait,
};
use art_tools::{Builtins, FnTool, RollingWindow, ToolRegistry};
use serde_json::json;

use crate::support::{Folder, assert_error, fixed, github_token, holding, shown};

mockall::mock! {
    Person {}
    #[async_trait]
    impl Approver for Person {
        async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval;
    }
}

fn with_effect(effect: Effect) -> FnTool {
    fixed("t", ToolOutput::text("ran")).with_spec(|spec| spec.with_effect(effect))
}

fn autonomous() -> ToolContext {
    ToolContext::new()
}

async fn runs(registry: &ToolRegistry, context: &ToolContext) -> bool {
    shown(registry, "t", "", context).await == "ran"
}

#[tokio::test]
async fn the_strictest_level_applies() {
    let also = |tool: FnTool, effect| tool.with_spec(|spec| spec.with_effect(effect));
    let flagged = || with_effect(Effect::ReadFiles).with_spec(|spec| spec.needing_approval());
    // Whether it runs unasked when supervised, autonomous, and autonomous with local tools approved.
    let cases = [
        (with_effect(Effect::ReadFiles), [true, true, true]),
        (with_effect(Effect::ReadNetwork), [true, true, true]),
        (with_effect(Effect::WriteFiles), [true, false, true]),
        (with_effect(Effect::RunProcesses), [true, false, true]),
        (flagged().with_spec(|spec| spec.with_category(ToolCategory::FileSystem)), [true, false, true]),
        (flagged(), [true, false, false]),
        (with_effect(Effect::WriteNetwork), [true, false, false]),
        (with_effect(Effect::Camera), [true, false, false]),
        (with_effect(Effect::Other("new".into())), [true, false, false]),
        (also(with_effect(Effect::WriteFiles), Effect::Publish), [true, false, false]),
        (also(with_effect(Effect::ReadSecrets), Effect::WriteFiles), [false, false, false]),
        (with_effect(Effect::ChangeIdentity), [false, false, false]),
    ];
    let contexts =
        [ToolContext::new().with_autonomous(false), autonomous(), autonomous().with_auto_approve_local(true)];
    for (case, (tool, expected)) in cases.into_iter().enumerate() {
        let registry = holding(tool);
        for (context, expected) in contexts.iter().zip(expected) {
            assert_eq!(runs(&registry, context).await, expected, "case {case} in {context:?}");
        }
    }
}

#[tokio::test]
async fn a_denial_passes_on_its_reason_and_one_approval_is_for_one_call() {
    let registry = holding(with_effect(Effect::WriteFiles));
    let context = autonomous().with_thread_id("a");
    let denying = context.clone().with_approver(Approval::Deny(Some("Not today.".into())));
    assert!(shown(&registry, "t", "", &denying).await.starts_with("[REJECTED] Not today."));
    assert!(runs(&registry, &context.clone().with_approver(Approval::AllowOnce)).await);
    assert!(!runs(&registry, &context).await);
}

#[tokio::test]
async fn a_grant_is_for_one_conversation_and_one_registration() {
    let registry = holding(with_effect(Effect::ReadSecrets));
    let (first, second) = (autonomous().with_thread_id("a"), autonomous().with_thread_id("b"));
    let mut person = MockPerson::new();
    person.expect_decide().once().return_const(Approval::AllowForSession);
    let asking = first.clone().with_approver(person);
    assert!(runs(&registry, &asking).await && runs(&registry, &asking).await);
    assert!(!runs(&registry, &second).await);
    assert!(registry.revoke(&"a".into(), "t") && !runs(&registry, &first).await);
    assert!(registry.grant(&"a".into(), "t") && runs(&registry, &first).await);
    registry.register(with_effect(Effect::ReadSecrets)).unwrap();
    assert!(!runs(&registry, &first).await && !registry.grant(&"a".into(), "unknown"));
    registry.grant(&"a".into(), "t");
    registry.revoke_all(&"a".into());
    assert!(!runs(&registry, &first).await);
}

#[tokio::test]
async fn a_suspension_carries_a_preview_without_secrets_and_nothing_runs() {
    let folder = Folder::new();
    let body = "Ab1+".repeat(16);
    let content = format!("token = {} # mine\n-----BEGIN {} KEY-----\n{body}\nend\n", github_token(), "PRIVATE");
    let call = ToolCall::new("write_file", json!({"path": "a", "content": content}).to_string());
    let context = folder.context().with_autonomous(true).with_approver(Approval::Suspend);
    let Admission::Suspend(request) = Builtins::new().registry(["write_file"]).unwrap().admit(&call, &context).await
    else {
        panic!("not suspended");
    };
    let preview = request.preview.unwrap();
    assert!(preview.contains("+token = [BLOCKED: a GitHub token] # mine") && preview.contains("+end"), "{preview}");
    assert!(!preview.contains(&body) && !folder.path("a").exists());
}

#[tokio::test(start_paused = true)]
async fn publishing_is_limited_in_a_rolling_window_across_contexts() {
    let registry = holding(with_effect(Effect::Publish));
    let limiter = Arc::new(RollingWindow::new(2, Duration::from_secs(60)));
    let context = || ToolContext::new().with_autonomous(false).with_rate_limiter(limiter.clone());
    assert!(!runs(&registry, &context().with_autonomous(true)).await, "and it takes no slot");
    for (wait, expected) in [(0, true), (30, true), (29, false), (1, true), (0, false)] {
        tokio::time::advance(Duration::from_secs(wait)).await;
        assert_eq!(runs(&registry, &context()).await, expected);
    }
    assert!(runs(&holding(with_effect(Effect::WriteFiles)), &context()).await);
    let closed = context().with_rate_limiter(Arc::new(RollingWindow::new(0, Duration::ZERO)));
    assert_error(&shown(&registry, "t", "", &closed).await, "rate limit");
}

#[tokio::test(start_paused = true)]
async fn a_slow_preview_is_left_out_and_a_long_one_is_whole() {
    let preview = async |seconds, bytes| {
        let tool = with_effect(Effect::WriteFiles).with_preview(move |(): (), _| async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Some("x".repeat(bytes))
        });
        match holding(tool).admit(&ToolCall::new("t", ""), &autonomous().with_approver(Approval::Suspend)).await {
            Admission::Suspend(request) => request.preview,
            _ => panic!("not suspended"),
        }
    };
    assert_eq!(preview(9, 50_000).await, Some("x".repeat(50_000)));
    assert_eq!(preview(11, 1).await, None);
    assert_eq!(preview(0, 1_000_000).await, Some("x".repeat(1_000_000)));
}
