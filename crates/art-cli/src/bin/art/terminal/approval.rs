//! Asks the person at the terminal whether a call may run.

use art_core::{Approval, ApprovalRequest, Approver, ToolContext, async_trait};
use console::Style;

use super::{Line, LineEditor, styled};

pub(crate) struct AskPerson;

#[async_trait]
impl Approver for AskPerson {
    async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval {
        match ask_about(request).await {
            Some(approval) => approval,
            None => {
                context.cancel_token().cancel();
                std::future::pending().await
            }
        }
    }
}

/// `None` after Ctrl-C.
pub(crate) async fn ask_about(request: &ApprovalRequest) -> Option<Approval> {
    describe(request);
    loop {
        let answer = match LineEditor::default().read("Allow it? [y]es, [n]o, [a]lways in this conversation: ").await {
            Line::Text(answer) => answer,
            Line::Interrupted => return None,
            Line::Closed => return Some(Approval::Suspend),
        };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => return Some(Approval::AllowOnce),
            "a" | "always" => return Some(Approval::AllowForSession),
            "n" | "no" => return Some(Approval::Deny(None)),
            _ => {}
        }
    }
}

pub(super) fn describe(request: &ApprovalRequest) {
    styled(Style::new().yellow().bold(), &format!("? {}", request.reason));
    let shown = request.preview.as_deref().unwrap_or(request.call.arguments());
    let is_diff = shown.lines().any(|line| line.starts_with("@@"));
    for line in shown.lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') if is_diff => Style::new().green(),
            Some(b'-') if is_diff => Style::new().red(),
            _ => Style::new(),
        };
        styled(style, &format!("  {line}"));
    }
}
