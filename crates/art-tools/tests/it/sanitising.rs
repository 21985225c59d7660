use art_core::{ToolCall, ToolContext, ToolOutput};
use serde_json::json;

use crate::support::{fixed, github_token, holding};

async fn passed(output: ToolOutput) -> ToolOutput {
    holding(fixed("t", output)).call(&ToolCall::new("t", ""), &ToolContext::new()).await
}

#[tokio::test]
async fn each_kind_of_secret_blocks_the_output_wherever_it_stands() {
    let body = "Qw3r".repeat(9);
    let secrets = [
        (format!("sk-{}", "a".repeat(20)), "an API key"),
        (format!("sk-proj-{body}"), "an API key"),
        (format!("sk-ant-api03-{body}"), "an API key"),
        (format!("ghp_{body}"), "a GitHub token"),
        (format!("gho_{body}"), "a GitHub token"),
        (format!("github_pat_{body}"), "a GitHub token"),
        (format!("glpat-{}", &body[..20]), "a GitLab token"),
        (format!("AKIA{}", "Z7".repeat(8)), "an AWS key id"),
        (format!("AIza{}", &body[..35]), "a Google API key"),
        (format!("eyJ{body}.eyJ{body}.{body}"), "a JWT"),
    ];
    let keys =
        ["", "RSA ", "EC ", "OPENSSH "].map(|kind| (format!("-----BEGIN {kind}PRIVATE KEY-----"), "a private key"));
    for (secret, kind) in secrets.into_iter().chain(keys) {
        for before in ["", "KEY=", "é", "\\n", "%20", "\x1b[0m", &" ".repeat(60_000)] {
            let output = passed(ToolOutput::text(format!("{before}{secret}"))).await.render().into_owned();
            assert!(output.starts_with("[BLOCKED]") && output.contains(kind), "{secret}: {output}");
        }
    }
}

#[tokio::test]
async fn ordinary_text_passes_unchanged() {
    let texts = [
        "see task-management-system-2024-overview and disk-0123456789abcdef0123456789abcdef",
        "the class sk-folding-cube-spinner-container, or sk-1234",
        "-----BEGIN PUBLIC KEY----- and never share a PRIVATE KEY",
        "tokens start with ghp_ and ids with AKIA",
        &"sk-".repeat(10_000),
    ];
    for text in texts {
        assert_eq!(passed(ToolOutput::text(text)).await, ToolOutput::text(text));
    }
}

#[tokio::test]
async fn no_part_of_an_output_keeps_a_secret() {
    let token = github_token();
    let outputs = [
        ToolOutput::error(&token),
        ToolOutput::ask(&token),
        ToolOutput::json(json!({"a": [{"b": token}]})),
        ToolOutput::json(json!({&token: 1})),
        ToolOutput::text("fine").with_metadata("source", json!([token])).with_metadata(&token, 1),
    ];
    for output in outputs {
        let was_success = output.is_success();
        let output = passed(output).await;
        assert!(!format!("{output:?}").contains(&token) && output.is_success() == was_success, "{output:?}");
    }
    let broken = ToolCall::new("t", format!("{} {token}", "{".repeat(480)));
    let refusal = holding(fixed("t", ToolOutput::text(""))).call(&broken, &ToolContext::new()).await;
    assert!(!refusal.render().contains("ghp_"));
}

#[tokio::test]
async fn long_output_is_cut_between_characters() {
    let cut = passed(ToolOutput::text("€".repeat(20_000))).await;
    assert_eq!(
        cut.render(),
        format!(
            "{0}\n[TRUNCATED: the first 24999 and the last 24999 of 60000 bytes are shown]\n{0}",
            "€".repeat(8_333)
        )
    );
    for fits in [ToolOutput::text("x".repeat(50_000)), ToolOutput::json(json!(["x".repeat(40_000)]))] {
        assert_eq!(passed(fits.clone()).await, fits);
    }
    let numbers = passed(ToolOutput::json(json!(vec![1; 20_000]))).await;
    assert!(numbers.render().contains("of 100002 bytes are shown]") && numbers.render().ends_with("1\n]"));
}
