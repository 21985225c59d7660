//! What is approved is what runs.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use art_core::{Admission, Approval, ApprovalRequest, Approver, ToolCall, ToolContext, ToolExecutor, async_trait};
use serde_json::{Value, json};

use crate::support::{Folder, assert_error, github_token, shown};

/// Appends a line to a file while thinking about the first `edits` questions, and says yes to all.
#[derive(Clone)]
struct EditsMeanwhile {
    file: PathBuf,
    edits: usize,
    asked: Arc<Mutex<Vec<ApprovalRequest>>>,
}

#[async_trait]
impl Approver for EditsMeanwhile {
    async fn decide(&self, request: &ApprovalRequest, _: &ToolContext) -> Approval {
        let mut asked = self.asked.lock().unwrap();
        asked.push(request.clone());
        if asked.len() <= self.edits {
            std::fs::write(&self.file, "mine\n".repeat(asked.len())).unwrap();
        }
        Approval::AllowForSession
    }
}

async fn preview(folder: &Folder, tool: &str, arguments: Value) -> String {
    let context = folder.context().with_autonomous(true).with_approver(Approval::Suspend);
    match folder.builtins.registry([tool]).unwrap().admit(&ToolCall::new(tool, arguments.to_string()), &context).await {
        Admission::Suspend(request) => request.preview.unwrap(),
        other => panic!("not suspended: {other:?}"),
    }
}

#[tokio::test]
async fn a_yes_to_a_preview_that_is_no_longer_true_is_asked_for_again() {
    for (edits, questions, content) in [(0, 1, "final\n".into()), (1, 2, "final\n".into()), (9, 5, "mine\n".repeat(5))]
    {
        let folder = Folder::new();
        folder.put("a", "draft\n");
        let person = EditsMeanwhile { file: folder.path("a"), edits, asked: Arc::default() };
        let context = folder.context().with_autonomous(true).with_thread_id("t").with_approver(person.clone());
        let registry = folder.builtins.registry(["write_file"]).unwrap();

        let result = shown(&registry, "write_file", json!({"path": "a", "content": "final\n"}), &context).await;

        let asked = person.asked.lock().unwrap();
        assert_eq!((asked.len(), folder.get("a")), (questions, content.into_bytes()));
        assert!(
            asked[1..].iter().all(|it| it.reason.contains("changed") && it.preview.as_ref().unwrap().contains("-mine"))
        );
        assert_eq!(registry.revoke(&"t".into(), "write_file"), edits < questions);
        if edits >= questions {
            assert_error(&result, "changed after each of 5 approvals");
        }
    }
}

#[tokio::test]
async fn a_preview_changes_with_whatever_the_write_destroys() {
    let with_end = |start: &[u8], end: u8| [start, &[end]].concat();
    let many_lines = "line\n".repeat(6_000);
    let secret = format!("key = {}", github_token());
    let starts: [&[u8]; 5] =
        [&[0; 100], b"\xc3\xa9\xc3\xa9 \xff", many_lines.as_bytes(), secret.as_bytes(), &vec![b'x'; 11 << 20]];
    let folder = Folder::new();
    let current = async || preview(&folder, "write_file", json!({"path": "a", "content": "new\n"})).await;
    for (start, ends) in starts.into_iter().zip([*b"12", [0xfe, 0xff], *b"12", *b"12", *b"12"]) {
        folder.put("a", with_end(start, ends[0]));
        let first = current().await;
        assert_eq!(first, current().await);
        folder.put("a", with_end(start, ends[1]));
        assert!(first != current().await && first.contains("new\n") && first.len() < 300, "{first}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_preview_says_where_a_link_leads() {
    let folder = Folder::new();
    folder.put("hooks/a", "old\n");
    std::os::unix::fs::symlink("hooks", folder.path("notes")).unwrap();
    let calls = [
        ("write_file", json!({"path": "notes/a", "content": "new\n"}), "hooks/a.\n--- notes/a"),
        ("patch_file", json!({"path": "notes/a", "old_string": "old", "new_string": "new"}), "hooks/a.\n--- notes/a"),
        ("shell", json!({"command": "ls", "working_directory": "notes"}), "hooks.\nIn notes:\n$ ls"),
    ];
    for (tool, arguments, words) in calls {
        let preview = preview(&folder, tool, arguments).await;
        assert!(preview.starts_with("A link leads to /") && preview.contains(words), "{preview}");
    }
}

#[tokio::test]
async fn a_key_header_masks_the_key_and_no_path() {
    let header = format!("-----BEGIN {} KEY-----", "PRIVATE");
    let masked =
        async |rest: &str| preview(&Folder::new(), "shell", json!({"command": format!("echo {header}{rest}")})).await;
    let line = "Ab1+".repeat(16);
    for between in ["\n", "\r\n  ", " ", "\\n"] {
        let preview = masked(&format!("{between}{line}{between}{line}; ls")).await;
        assert!(!preview.contains("Ab1") && preview.contains("; ls"), "{preview}");
    }
    let paths = [
        format!("; touch .{}hidden", "/".repeat(40)),
        format!("; touch {}hidden", "Aa".repeat(30)),
        format!("\n/BIN{}HIDDEN", "/".repeat(40)),
        "\n/home/somebody/projects/website/scripts/deploy/hidden".into(),
    ];
    for path in paths {
        assert!(masked(&path).await.contains(&path), "{path}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn always_for_the_shell_covers_one_command_in_one_folder() {
    let folder = Folder::new();
    folder.put("sub/file", "");
    let registry = folder.builtins.registry(["shell"]).unwrap();
    let unattended = folder.context().with_autonomous(true).with_thread_id("t");
    let always = unattended.clone().with_approver(Approval::AllowForSession);
    let runs =
        async |arguments: Value| shown(&registry, "shell", arguments, &unattended).await.starts_with("exit code");
    for command in ["true", "false"] {
        shown(&registry, "shell", json!({"command": command}), &always).await;
    }
    assert!(runs(json!({"command": "true", "timeout_secs": 9})).await && runs(json!({"command": "false"})).await);
    assert!(!runs(json!({"command": "true; ls"})).await);
    assert!(!runs(json!({"command": "true", "working_directory": "sub"})).await);
    assert!(registry.grant(&"t".into(), "shell") && runs(json!({"command": "ls"})).await);
}
