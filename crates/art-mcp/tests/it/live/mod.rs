//! Round trips with servers that others wrote. They are installed under `target/`.

mod conformance;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use art_core::journal::Decision;
use art_mcp::McpServer;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    memory::Memory,
    support::{assert_error, call},
};

/// Runs `command` with a folder as its last argument, unless that has been done.
async fn installed(name: &str, command: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let done = folder.join(".installed");
    if !done.exists() {
        std::fs::create_dir_all(&folder).unwrap();
        let status = Command::new(command[0]).args(&command[1..]).arg(&folder).status().await.unwrap();
        assert!(status.success(), "{command:?} failed");
        std::fs::write(done, "").unwrap();
    }
    folder
}

#[tokio::test]
#[ignore = "needs npm; run `cargo xtask live`"]
async fn the_filesystem_server_over_stdio() {
    let install = ["npm", "install", "--silent", "--no-audit", "@modelcontextprotocol/server-filesystem", "--prefix"];
    let program = installed("mcp-filesystem", &install).await.join("node_modules/.bin/mcp-server-filesystem");
    let root = tempfile::tempdir().unwrap();
    let connection = McpServer::stdio("files", program).with_args([root.path()]).connect().await.unwrap();
    let path = root.path().join("note.txt");
    assert_error(&call(&connection, "files__read_text_file", json!({"path": path})).await, "ENOENT");
    call(&connection, "files__write_file", json!({"path": path, "content": "café"})).await;
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "café");
    assert_eq!(call(&connection, "files__read_text_file", json!({"path": path})).await, "café");
    connection.close().await;
}

#[tokio::test]
#[ignore = "needs python3 with pip; run `cargo xtask live`"]
async fn python_sdk_servers_of_both_eras_over_http() {
    for (name, requirement) in [("mcp-python-1", "mcp>=1,<2"), ("mcp-python-2", "mcp>=2,<3")] {
        let install = ["python3", "-m", "pip", "install", "--quiet", "--no-compile", requirement, "--target"];
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", installed(name, &install).await).args(["-c", include_str!("sdk_server.py")]);
        let mut server = python.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let url = format!("http://127.0.0.1:{}/mcp", lines.next_line().await.unwrap().unwrap());

        let connection = McpServer::http("math", url).connect().await.unwrap();
        let divide = async |by| call(&connection, "math__divide", json!({"dividend": 84, "divisor": by})).await;
        assert_eq!(divide(2).await, "42");
        assert_error(&divide(0).await, "divide");
        assert_eq!(call(&connection, "math__read_resource", json!({"uri": "square://7"})).await, "49");
        assert_eq!(connection.prompt("explain", [("topic", "zero")]).await.unwrap()[0].text(), "Explain zero.");
        let double = connection.tools().into_iter().find(|tool| tool.spec().name == "math__double").unwrap();
        let answer = Decision::answer(json!({"number": 21}));
        assert_eq!(Memory::default().run_answering(&double, &json!({}), answer).await.render(), "42");
        server.kill().await.unwrap();
        assert_error(&divide(2).await, "could not be reached");
    }
}
