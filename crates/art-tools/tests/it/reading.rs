use art_core::{Media, ToolCall};
use art_tools::Builtins;
use serde_json::json;

use crate::support::{Folder, assert_error, saved_forms};

#[cfg(unix)]
fn arguments_on(tool: &str, path: &str) -> serde_json::Value {
    match tool {
        "search_files" => json!({"path": path, "pattern": "w"}),
        "write_file" => json!({"path": path, "content": ""}),
        "patch_file" => json!({"path": path, "old_string": "words", "new_string": ""}),
        _ => json!({"path": path}),
    }
}

#[tokio::test]
async fn every_saved_form_reads_and_searches_alike() {
    let folder = Folder::new();
    for bytes in saved_forms("café\n\nGrüße\n") {
        folder.put("a.txt", &bytes);
        assert_eq!(folder.call("read_file", json!({"path": "a.txt"})).await, "1\tcafé\n2\t\n3\tGrüße", "{bytes:?}");
        assert_eq!(folder.call("search_files", json!({"pattern": "üß"})).await, "a.txt:3: Grüße", "{bytes:?}");
    }
}

#[tokio::test]
async fn ranges_say_how_to_go_on() {
    let folder = Folder::new();
    folder.put("a", "one\ntwo\nthree\n");
    let read =
        async |offset, limit| folder.call("read_file", json!({"path": "a", "offset": offset, "limit": limit})).await;
    assert_eq!(read(2, 1).await, "2\ttwo\n[Lines 2 to 2 of 3. For more, call again with offset 3.]");
    assert_eq!(read(2, 2).await, "2\ttwo\n3\tthree");
    assert_error(&read(4, 1).await, "only 3 lines");
    folder.put("a", "twenty bytes of text\n".repeat(5_000));
    assert!(read(1, 5_000).await.ends_with(".]"), "the note survives truncation");
    folder.put("a", format!("{}\nnext", "é".repeat(100_000)));
    assert!(read(1, 2).await.ends_with("é… [The rest of this line is cut.]\n2\tnext"));
}

#[tokio::test]
async fn a_large_file_is_read_in_ranges() {
    let folder = Folder::new();
    // The first 10 MiB end between a carriage return and its line feed.
    folder.put("big", format!("x{}last\r\n", format!("{}\r\n", "x".repeat(1022)).repeat(10_241)));
    assert_error(&folder.call("read_file", json!({"path": "big"})).await, "Give `offset` and `limit`");
    assert_eq!(folder.call("read_file", json!({"path": "big", "offset": 10_242})).await, "10242\tlast");
}

#[tokio::test]
async fn what_is_not_text_is_named() {
    let folder = Folder::new();
    folder.put("docs/image.png", b"\x89MNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe\x01");
    folder.put("docs/empty", "");
    let read = async |path| folder.call("read_file", json!({"path": path})).await;
    assert_eq!(read("docs/image.png").await, "`docs/image.png` is a binary file of 19 bytes.");
    assert_eq!(read("docs/empty").await, "`docs/empty` is empty.");
    folder.put("export", "a line of text that ends in a NUL\0");
    assert!(read("export").await.starts_with("1\ta line of text"));
    assert_error(&read("docs").await, "is a directory");
}

#[tokio::test]
async fn a_missing_file_names_the_nearest_that_exist() {
    let folder = Folder::new();
    for path in ["data/old/cities.csv", "cities.json", "docs/image.png", "docs/a.md", ".git/cities.csv"] {
        folder.put(path, "text");
    }
    let read = async |path| folder.call("read_file", json!({"path": path})).await;
    assert_error(&read("Cities.csv").await, "The nearest that do: `data/old/cities.csv`, `cities.json`.");
    assert_error(&read("docs/imag.png").await, "does not exist. The nearest that do: `docs/image.png`.");
    assert_error(&read("docs/new/b.md").await, "does not exist. The folder `./docs` holds: a.md, image.png");
}

#[cfg(unix)]
#[tokio::test]
async fn no_tool_leaves_its_root_by_any_path() {
    use std::os::unix::fs::symlink;
    let folder = Folder::new();
    folder.put("../private", "private words");
    folder.put("../work-too/private", "private words");
    folder.put("sub/public", "public words");
    symlink(folder.outside.path(), folder.path("out")).unwrap();
    symlink(folder.path("../private"), folder.path("alias")).unwrap();
    symlink(folder.path("../new"), folder.path("dangling")).unwrap();
    symlink(folder.path("sub"), folder.path("in")).unwrap();
    let absolute = |name| folder.path(name).display().to_string();
    for path in ["in/public", "sub/../sub/public", "../work/sub/public", &absolute("sub/public")] {
        assert_eq!(folder.call("read_file", json!({"path": path})).await, "1\tpublic words");
    }
    for path in ["../private", "../missing", "out/private", "alias", "../work-too/private", &absolute("../private")] {
        for tool in ["read_file", "list_directory", "search_files", "write_file", "patch_file"] {
            assert_error(&folder.call(tool, arguments_on(tool, path)).await, "outside the allowed folders");
        }
    }
    for path in ["dangling", "dangling/x", "missing/../../new"] {
        assert_error(&folder.call("write_file", json!({"path": path, "content": "x"})).await, path);
    }
    assert_eq!(folder.call("search_files", json!({"pattern": "private"})).await, "No matches.");
    assert!(folder.get("../private") == b"private words" && !folder.path("../new").exists());
}

#[tokio::test]
async fn the_hosts_roots_replace_the_working_directory() {
    let mut folder = Folder::new();
    folder.put("../library/book", "text");
    folder.put("own", "text");
    folder.builtins = Builtins::new().with_roots([folder.path("../library")]);
    assert_eq!(folder.call("read_file", json!({"path": "../library/book"})).await, "1\ttext");
    assert_error(&folder.call("read_file", json!({"path": "own"})).await, "outside");
}

#[cfg(unix)]
#[tokio::test]
async fn a_pipe_makes_no_tool_wait() {
    let folder = Folder::new();
    assert_eq!(folder.call("shell", json!({"command": "mkfifo pipe .gitignore"})).await, "exit code: 0");
    for tool in ["read_file", "search_files", "write_file", "patch_file"] {
        assert_error(&folder.call(tool, arguments_on(tool, "pipe")).await, "not an ordinary file");
    }
    assert_error(&folder.call("list_directory", json!({"path": "pipe"})).await, "not a directory");
    assert_error(&folder.call("read_file", json!({"path": "pipe/x"})).await, "pipe/x");
    assert_eq!(folder.call("search_files", json!({"pattern": "a"})).await, "No matches.");
    assert_eq!(folder.call("list_directory", json!({})).await, "pipe (special file)");
}

#[tokio::test]
async fn listings_are_sorted_and_bounded() {
    let folder = Folder::new();
    for name in ["z", ".hidden", "a/.seen", "a/b/c/too-deep", "a.txt"] {
        folder.put(name, "12");
    }
    assert_eq!(folder.call("list_directory", json!({})).await, "a/\na.txt (2 bytes)\nz (2 bytes)");
    let deep = async || folder.call("list_directory", json!({"recursive": true})).await;
    assert_eq!(deep().await, "a/\na/.seen (2 bytes)\na/b/\na/b/c/\na.txt (2 bytes)\nz (2 bytes)");
    (0..600).for_each(|number| folder.put(&format!("a/{number}"), ""));
    let listed = deep().await;
    assert!(listed.lines().count() == 501 && listed.ends_with("z (2 bytes)\n[Only 500 entries are shown.]"));
}

#[tokio::test]
async fn a_picture_or_a_pdf_is_attached_whatever_its_name() {
    let folder = Folder::new();
    let read = async |bytes: &[u8]| {
        folder.put("scans/a.txt", bytes);
        let call = ToolCall::new("read_file", json!({"path": "scans/a.txt"}).to_string());
        folder.builtins.registry(["read_file"]).unwrap().call(&call, &folder.context()).await
    };
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01";
    for (bytes, media_type) in [(&png[..], "image/png"), (b"%PDF-1.4\n1 0 obj", "application/pdf")] {
        let output = read(bytes).await;
        assert_eq!(output.attachments, [Media::from_bytes(media_type, bytes).with_name("a.txt")]);
        assert_eq!(output.render(), format!("`scans/a.txt` is {media_type} of {} bytes.", bytes.len()));
    }
    assert_eq!(read(b"GIF89a is a format.").await.render(), "1\tGIF89a is a format.");
    assert_error(&read(&[&png[..], &vec![0; 10 << 20]].concat()).await.render(), "10 MiB at most");
}
