use art_core::{Media, ToolCall, ToolContext, ToolOutput};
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

fn gif(bytes: usize) -> Media {
    Media::from_bytes("image/gif", [&b"GIF89a"[..], &vec![0; bytes - 6]].concat())
}

async fn with_attachments(attachments: impl IntoIterator<Item = Media>) -> ToolOutput {
    passed(attachments.into_iter().fold(ToolOutput::json(json!(1)), ToolOutput::with_attachment)).await
}

#[tokio::test]
async fn an_attachment_goes_by_its_bytes_and_what_cannot_be_sent_is_named() {
    let output = with_attachments([
        Media::from_bytes("image/png", b"\xff\xd8\xffphoto").with_name("a\nb.png"),
        Media::from_bytes("text/csv", "\u{feff}a,b\n").with_name("t.csv"),
        Media::from_bytes("image/png", "<html>Not found</html>"),
        Media::from_bytes("audio/wav", b"RIFF\0\0"),
        Media::from_url("image/png", "https://a.example/a.png"),
        Media::from_url("image/png", format!("https://a.example/a.png?key={}", github_token())),
    ])
    .await;
    assert_eq!(
        output.attachments.iter().map(Media::to_string).collect::<Vec<_>>(),
        ["a b.png, image/jpeg, 8 bytes", "image/png"]
    );
    let unknown = "is left out: it is no PNG, JPEG, GIF, WebP, PDF or UTF-8 text.]";
    let secret = "[Attachment 6 is left out: its address is too long or holds what looks like a secret.]";
    let expected =
        format!("1\n<file name=\"t.csv\">\na,b\n</file>\n[Attachment 3 {unknown}\n[Attachment 4 {unknown}\n{secret}");
    assert_eq!(output.render(), expected);
}

#[tokio::test]
async fn an_output_has_20_attachments_and_10_mib_of_them_at_most() {
    let output = with_attachments(vec![gif(9); 23]).await;
    assert!(output.attachments.len() == 20 && output.render().contains("3 more attachments are left out"));

    let output = with_attachments([gif((10 << 20) - 9), gif(10), gif(9)]).await;
    assert_eq!(output.attachments.iter().filter_map(Media::size).sum::<usize>(), 10 << 20);
    assert!(output.render().contains("Attachment 2 is left out: it has 10 bytes"), "{}", output.render());
}

#[tokio::test]
async fn a_secret_in_an_attached_text_blocks_the_pictures_too() {
    let output = with_attachments([gif(9), Media::from_bytes("text/plain", github_token())]).await;
    assert!(output.render().starts_with("[BLOCKED]") && output.attachments.is_empty(), "{output:?}");
}
