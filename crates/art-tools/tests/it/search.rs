use serde_json::json;

use crate::support::{Folder, assert_error, github_token};

#[tokio::test]
async fn ignore_files_are_honoured_from_the_root_down() {
    let folder = Folder::new();
    folder.put(".gitignore", "*.log\r\n/target/\r\n");
    folder.put("src/.gitignore", "!keep.log\n/local");
    for name in [".git/config", "a.log", "target/x", "src/b.log", "src/keep.log", "src/local", "src/target/y"] {
        folder.put(name, "needle");
    }
    for path in ["", "src"] {
        let found = folder.call("search_files", json!({"pattern": "needle", "path": path})).await;
        assert_eq!(found, "src/keep.log:1: needle\nsrc/target/y:1: needle");
    }
    assert_eq!(folder.call("search_files", json!({"pattern": "needle", "path": "target"})).await, "target/x:1: needle");
}

#[tokio::test]
async fn a_pattern_is_text_unless_it_is_called_a_regex() {
    let folder = Folder::new();
    folder.put("a.md", "a.c\nABC");
    folder.put("sub/b.rs", "abc");
    folder.put("binary", b"a.c\0\0\0\x01");
    let search = async |arguments| folder.call("search_files", arguments).await;
    assert_eq!(search(json!({"pattern": "a.c"})).await, "a.md:1: a.c");
    assert_eq!(search(json!({"pattern": "^a.c$", "regex": true, "glob": "*.rs"})).await, "sub/b.rs:1: abc");
    assert_eq!(search(json!({"pattern": "abc", "ignore_case": true, "path": "a.md"})).await, "a.md:2: ABC");
    assert_error(&search(json!({"pattern": "(", "regex": true})).await, "unclosed group");
}

#[tokio::test]
async fn results_are_bounded_and_a_secret_costs_only_its_line() {
    let folder = Folder::new();
    folder.put("a", format!("{0}hit{0}\nhit {1}\n{2}", "é".repeat(9_000), github_token(), "hit\n".repeat(300)));
    let found = folder.call("search_files", json!({"pattern": "hit"})).await;
    let lines: Vec<_> = found.lines().collect();
    assert!(lines[0].len() < 400 && lines[0].contains("éhité"));
    assert_eq!((lines[1], lines.len()), ("a:2: [BLOCKED: a GitHub token]", 201));
    assert!(lines[200].contains("there may be more"));
}
