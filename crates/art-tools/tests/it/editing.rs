use serde_json::json;

use crate::support::{Folder, assert_error, saved_forms};

async fn patch(folder: &Folder, old: &str, new: &str) -> String {
    folder.call("patch_file", json!({"path": "a", "old_string": old, "new_string": new})).await
}

#[tokio::test]
async fn a_write_makes_folders_and_leaves_nothing_else() {
    let folder = Folder::new();
    assert_eq!(
        folder.call("write_file", json!({"path": "a/b/c", "content": "é\r\n"})).await,
        "Wrote 4 bytes to `a/b/c`."
    );
    assert_eq!(folder.get("a/b/c"), "é\r\n".as_bytes());
    assert_eq!(std::fs::read_dir(folder.path("a/b")).unwrap().count(), 1);
    for path in ["a", "new/", ""] {
        assert_error(&folder.call("write_file", json!({"path": path, "content": ""})).await, "Give the path of a file");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_write_is_atomic_and_keeps_permissions_and_links() {
    use std::{fs, io::read_to_string, os::unix::fs::PermissionsExt};
    let folder = Folder::new();
    folder.put("real", "old");
    std::os::unix::fs::symlink("real", folder.path("a")).unwrap();
    fs::set_permissions(folder.path("real"), PermissionsExt::from_mode(0o751)).unwrap();
    let reader = fs::File::open(folder.path("a")).unwrap();
    folder.call("write_file", json!({"path": "a", "content": "new"})).await;
    patch(&folder, "new", "newer").await;
    assert_eq!((read_to_string(reader).unwrap(), folder.get("real")), ("old".into(), b"newer".into()));
    assert_eq!(fs::metadata(folder.path("real")).unwrap().permissions().mode() & 0o777, 0o751);
    fs::set_permissions(folder.path("real"), PermissionsExt::from_mode(0o444)).unwrap();
    assert_error(&patch(&folder, "newer", "newest").await, "read-only");
}

async fn write(folder: &Folder, content: &str) -> String {
    folder.call("write_file", json!({"path": "a", "content": content})).await
}

#[tokio::test]
async fn writing_over_a_file_keeps_its_encoding_mark_and_line_ends() {
    let folder = Folder::new();
    let (before, after) = (saved_forms("één\ncafé\n"), saved_forms("één\nà\n\nthé\n"));
    // The first half of the forms end with a line end.
    for (before, after) in before.iter().zip(&after).take(before.len() / 2) {
        folder.put("a", before);
        assert_eq!(write(&folder, "één\r\nà\n\nthé\n").await, format!("Wrote {} bytes to `a`.", after.len()));
        assert_eq!(&folder.get("a"), after);
    }
    let cases: [(&[u8], _, &[u8]); 5] = [
        (b"a\r\nb\nc\rd\r\ne", "new\na\nb\nc\nd\ne", b"new\r\na\r\nb\nc\rd\r\ne"),
        (b"a\rb\nc\n", "a\n\nb\nc\n", b"a\r\rb\nc\n"),
        (b"\xef\xbb\xbfa", "\u{feff}b", b"\xef\xbb\xbfb"),
        (b"one line", "a\r\nb\n", b"a\r\nb\n"),
        (b"\0\0\0\0\r\n", "é\n", b"\xc3\xa9\n"),
    ];
    for (before, content, after) in cases {
        folder.put("a", before);
        write(&folder, content).await;
        assert_eq!(folder.get("a"), after, "{content:?}");
    }
}

#[tokio::test]
async fn a_file_that_is_written_back_stays_the_same_to_its_last_byte() {
    let folder = Folder::new();
    for saved in saved_forms("één\n\ncafé\n") {
        for content in ["één\n\ncafé\n", "één\n\ncafé"] {
            folder.put("a", &saved);
            let preview = folder.preview("write_file", json!({"path": "a", "content": content})).await;
            write(&folder, content).await;
            assert_eq!((preview.as_str(), &folder.get("a")), ("The text of a stays as it is.", &saved));
        }
    }
}

#[tokio::test]
async fn a_write_that_would_lose_characters_changes_nothing() {
    let cases: [(&[u8], _, _); 2] =
        [(b"caf\xe9 noir", "café →", "no `→`"), (b"\xc3\xa9\xc3\xa9 \xff x", "éé \u{fffd} y", "not valid UTF-8")];
    let folder = Folder::new();
    for (before, content, words) in cases {
        folder.put("a", before);
        assert_error(&write(&folder, content).await, words);
        assert_eq!(folder.get("a"), before);
    }
}

#[tokio::test]
async fn a_patch_keeps_the_encoding_and_the_line_ends() {
    let folder = Folder::new();
    for (before, after) in saved_forms("één\ncafé\nthé\nfin\n").iter().zip(saved_forms("één\nà\nb\nc\nla\nfin\n"))
    {
        folder.put("a", before);
        assert_eq!(patch(&folder, "café\nthé", "à\nb\nc").await, "Changed `a` at line 2.");
        patch(&folder, "fin", "la\nfin").await;
        assert_eq!(folder.get("a"), after);
    }
    folder.put("a", "a\r\nb\nc\r\nd\n");
    patch(&folder, "\nc\n", "\nC\n").await;
    patch(&folder, "a", "1\n2").await;
    assert_eq!(folder.get("a"), b"1\r\n2\r\nb\nC\nd\n");
}

#[tokio::test]
async fn a_patch_that_is_unclear_or_would_lose_bytes_changes_nothing() {
    let cases: [(&[u8], _, _, _); 7] = [
        (b"x\ny\nx", "x", "z", "first at line 1 and last at line 3"),
        (b"aaa", "aa", "b", "more than once"),
        (b"abc", "x", "z", "not in the file."),
        (b"a\tb", "a b", "z", "with these spaces"),
        (b"abc", "", "z", "is empty"),
        (b"caf\xe9 noir", "noir", "→", "no `→`"),
        (b"\xc3\xa9\xc3\xa9 \xff x", "x", "y", "not valid UTF-8"),
    ];
    let folder = Folder::new();
    for (content, old, new, words) in cases {
        folder.put("a", content);
        assert_error(&patch(&folder, old, new).await, words);
        assert_eq!(folder.get("a"), content);
    }
}

#[tokio::test]
async fn previews_are_diffs_and_change_nothing() {
    let folder = Folder::new();
    folder.put("a", "one\r\ntwo\r\n");
    let write = json!({"path": "a", "content": "one\n2\n"});
    let patch = json!({"path": "a", "old_string": "two", "new_string": "2"});
    for (tool, arguments) in [("write_file", write), ("patch_file", patch)] {
        assert_eq!(folder.preview(tool, arguments).await, "--- a\n+++ a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
    }
    assert_eq!(folder.get("a"), b"one\r\ntwo\r\n");
}
