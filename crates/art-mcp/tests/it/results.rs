//! Answers as servers really write them, over each transport.

use art_core::{Media, ToolContext};
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::{
    site::{as_json, connect, discovery, modern, one_tool, serving},
    stdio::{ask, scripted},
    support::call,
};

/// What the model is shown for `answer`, in which `@` stands for the id. It is the same over a pipe, JSON and events.
async fn shown(answer: &[u8]) -> String {
    let (connection, notes) = scripted(r#"LC_ALL=C sed "s/@/$id/" answer"#).await;
    std::fs::write(notes.path().join("answer"), [answer, b"\n"].concat()).unwrap();
    let over_pipe = ask(&connection, "env").await;
    let events = (&b"\xef\xbb\xbf: hello\r\nodd line\r\n\r\ndata: "[..], "text/event-stream");
    for (start, media_type) in [(&b""[..], "application/json"), events] {
        let answer = answer.to_vec();
        let server = serving(move |_, message| match message["method"].as_str() {
            Some("server/discover") => as_json(message, discovery(json!({}))),
            Some("tools/list") => as_json(message, one_tool()),
            _ => {
                let pieces: Vec<_> = answer.split(|byte| *byte == b'@').collect();
                let answer = pieces.join(message["id"].to_string().as_bytes());
                ResponseTemplate::new(200).set_body_raw([start, &answer].concat(), media_type)
            }
        })
        .await;
        assert_eq!(call(&connect(&server).await.unwrap(), "s__t", json!({})).await, over_pipe, "{media_type}");
    }
    over_pipe
}

#[tokio::test]
async fn an_odd_block_or_byte_costs_only_itself() {
    let deep = format!(r#"[{{"type":"text","text":"kept","_meta":{}{}}}]"#, "[".repeat(500), "]".repeat(500));
    let cases: [(&[u8], &str); 10] = [
        (br#"[{"type":"text","text":"kept","annotations":{"audience":["model"],"priority":"high"}}]"#, "kept"),
        (br#"[{"type":"chart"},{"type":"text","text":"kept"}]"#, "[chart: not text, so not shown]\nkept"),
        (br#"[null,"bare",{"type":"text","text":7}]"#, "bare\n7"),
        (br#""no list""#, "no list"),
        (b"[{\"type\":\"text\",\"text\":\"caf\xe9 open\"}]", "caf\u{fffd} open"),
        (br#"[{"type":"text","text":"\ud83d\ude00 cut \ud83d"}]"#, "😀 cut \u{fffd}"),
        (br#"[{"type":"text","text":"\\ud83d NaN C:\users"}]"#, r"\ud83d NaN C:\users"),
        (b"[{\"type\":\"text\",\"text\":\"a\tb\"}]", "a\tb"),
        (br#"["n"],"structuredContent":[NaN,-Infinity,1e999,-1.5e3]"#, "n\n[\"NaN\",\"-Infinity\",\"1e999\",-1500.0]"),
        (deep.as_bytes(), "kept"),
    ];
    for (content, expected) in cases {
        let answer = [br#"{"jsonrpc":"2.0","id":@,"result":{"content":"#, content, b"}}"].concat();
        assert_eq!(shown(&answer).await, expected);
    }
}

#[tokio::test]
async fn an_odd_envelope_is_read_or_reported_at_once() {
    let not_json = "unknown: the MCP server `s` gave an answer that is not JSON";
    let cases = [
        (r#"working...{"jsonrpc":"2.0","id":@,"result":{"content":["kept"]}}"#, "kept"),
        (r#"{"jsonrpc":"2.0","id":"@","error":null,"result":{"content":["kept"]}}"#, "kept"),
        (r#"{"jsonrpc":"2.0","id":@,"result":null}"#, "gave no output"),
        (r#"{"jsonrpc":"2.0","id":@,"error":"out of paper"}"#, "error -32603: out of paper"),
        (r#"{"jsonrpc":"2.0","id":@}"#, "neither a result nor an error"),
        (r#"{"jsonrpc":"2.0","id":@,"result":{"content":[oops"#, not_json),
        (r#"{"result":{"id":99,"content":[oops]},"jsonrpc":"2.0","id":@}"#, not_json),
    ];
    for (answer, expected) in cases {
        let shown = shown(answer.as_bytes()).await;
        assert!(shown.contains(expected), "{answer}: {shown}");
    }
}

#[tokio::test]
async fn a_log_line_is_not_taken_for_the_answer() {
    let (connection, _notes) =
        scripted(r#"echo "{\"id\":$id,\"error\":\"retrying\"}"; echo "got $line"; say real"#).await;
    assert_eq!(ask(&connection, "env").await, "real");
}

#[tokio::test]
async fn structured_content_is_shown_once() {
    let server = modern(one_tool()).await;
    let connection = connect(&server).await.unwrap();
    let cases = [
        (json!(["Found 1."]), json!({"boards": ["Birch"]}), "Found 1.\n{\"boards\":[\"Birch\"]}"),
        (json!(["Found 2."]), json!({"count": 2}), "Found 2.\n{\"count\":2}"),
        (json!([r#"{"b": 2, "a": 1}"#]), json!({"a": 1, "b": 2}), r#"{"b": 2, "a": 1}"#),
        (json!([r#"Found: {"a": 1}"#]), json!({"a": 1}), r#"Found: {"a": 1}"#),
        (json!(["42"]), json!({"result": 42}), "42"),
        (json!(["words"]), json!({"result": "words"}), "words"),
        (json!(["a", "b"]), json!({"result": ["a", "b"]}), "a\nb"),
    ];
    for (content, data, expected) in cases {
        assert_eq!(call(&connection, "s__t", json!({"content": content, "structuredContent": data})).await, expected);
    }
    let failure = json!({"content": ["No."], "structuredContent": {"code": 7}, "isError": true});
    assert_eq!(call(&connection, "s__t", failure).await, "[ERROR] No.\n{\"code\":7}");
}

#[tokio::test]
async fn pictures_and_pdfs_are_attached_however_their_base64_is_written() {
    let server = modern(one_tool()).await;
    let connection = connect(&server).await.unwrap();
    let tool = connection.tools().into_iter().find(|tool| tool.spec().name == "s__t").unwrap();
    let photo = Media::from_bytes("image/jpeg", b"\xff\xd8\xff\xe0");
    for data in ["/9j/4A==", "/9j/4A", "/9j/\r\n4A==\n", "_9j_4A==", "data:image/png;base64,/9j/4A=="] {
        let content = json!([
            {"type": "image", "mimeType": "image/png", "data": data},
            {"type": "resource", "resource": {"uri": "file:///a.pdf", "blob": "JVBERi0x"}},
            {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="},
        ]);
        let result = json!({"content": content, "structuredContent": {"shot": data, "width": 1}});
        let output = tool.run(result, &ToolContext::new()).await;
        assert_eq!(output.attachments, [photo.clone(), Media::from_bytes("application/pdf", "%PDF-1")]);
        let lines = "[image, image/png]\n[resource, file:///a.pdf]\n[audio, audio/wav: not text, so not shown]";
        assert_eq!(output.render(), format!("{lines}\n{}", json!({"shot": "(base64)", "width": 1})));
    }
}
