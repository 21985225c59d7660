use std::process::Stdio;

use art_core::{Error, ErrorKind, Usage};
use art_testkit::ScriptedReply;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::sandbox::{Outcome, Sandbox, wait_until};

fn shell(command: &str) -> ScriptedReply {
    ScriptedReply::tool_call("shell", json!({"command": command}))
}

pub(crate) async fn with_input(sandbox: &Sandbox, arguments: &[&str], input: &[u8]) -> Outcome {
    let mut child = sandbox.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    child.wait_with_output().await.unwrap().into()
}

#[tokio::test]
async fn a_pipe_gets_the_final_answer_alone() {
    let first = ScriptedReply::text("Let me see.").with_tool_call("calculator", json!({"expression": "6 * 7"}));
    let (sandbox, _provider) =
        Sandbox::scripted([first, ScriptedReply::text("hal").then_cut(), "<think>hm</think>42".into()]).await;
    let outcome = sandbox.art(&["run", "--retries", "0", "Multiply."]).await;
    assert_eq!((outcome.code, outcome.stdout.as_str()), (0, "42\n"));
    assert!(outcome.stderr.contains("calculator"), "{}", outcome.stderr);
}

#[tokio::test]
async fn the_try_without_streaming_comes_once_on_top_of_the_retries() {
    let (sandbox, provider) =
        Sandbox::scripted(vec![ScriptedReply::error(Error::new(ErrorKind::Server, "down")); 9]).await;
    assert_eq!(sandbox.art(&["run", "--json", "--retries", "1", "Hi."]).await.json(1)["error"]["kind"], "server");
    assert_eq!(provider.requests().iter().map(|it| it.body["stream"] == true).collect::<Vec<_>>(), [true, true, false]);
}

#[tokio::test]
async fn call_reports_the_reply_as_it_came() {
    let reply = ScriptedReply::text("<think>a</think>b").with_usage(Usage::new(3, 4));
    let (sandbox, provider) = Sandbox::scripted([reply]).await;
    std::fs::write(sandbox.work().join("a.bin"), b"\x89PNG\r\n").unwrap();
    let output = with_input(&sandbox, &["call", "--json", "--attach", "a.bin", "-"], b"\xef\xbb\xbfone\r\ntwo\r\n")
        .await
        .json(0);
    assert_eq!((&output["text"], &output["finish"]), (&json!("<think>a</think>b"), &json!("stop")));
    assert_eq!((&output["usage"]["input_tokens"], &output["usage"]["output_tokens"]), (&json!(3), &json!(4)));
    let content = &provider.requests()[0].body["messages"][0]["content"];
    assert!(content[0].to_string().contains("data:image/png;base64"), "{content}");
    assert_eq!(content[1]["text"], "one\ntwo");
}

#[tokio::test]
async fn a_schema_is_enforced_with_repair_by_both_commands() {
    for command in ["call", "run"] {
        let (sandbox, _provider) = Sandbox::scripted(["{}", r#"{"n": 1}"#]).await;
        std::fs::write(sandbox.work().join("s.json"), r#"{"type": "object", "required": ["n"]}"#).unwrap();
        assert_eq!(sandbox.art(&[command, "--schema", "s.json", "Count."]).await.stdout, "{\"n\": 1}\n");
    }
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_one_json_object_that_names_the_cause() {
    let (sandbox, provider) = Sandbox::scripted(["never"]).await;
    std::fs::write(sandbox.work().join("bad.json"), "{").unwrap();
    for (arguments, words) in [
        (&["--nope", "Hi."][..], "--nope"),
        (&["-m", "gpt", "Hi."], "PROVIDER:MODEL"),
        (&["-m", "olama:m", "Hi."], "`ollama`"),
        (&["-m", "anthropic:m", "Hi."], "ANTHROPIC_API_KEY"),
        (&["--tools", "oracle", "Hi."], "oracle"),
        (&["--schema", "bad.json", "Hi."], "bad.json"),
        (&["--config", "absent.toml", "Hi."], "absent.toml"),
        (&["--thread", "", "Hi."], "empty"),
        (&[" "], "empty"),
    ] {
        let output = sandbox.art(&[&["run", "--json"], arguments].concat()).await.json(2);
        assert!(output["error"]["message"].as_str().unwrap().contains(words), "{output}");
    }
    assert!(provider.requests().is_empty());
}

#[tokio::test]
async fn a_config_file_in_the_working_directory_is_not_read() {
    let (sandbox, _provider) = Sandbox::scripted(["Hello."]).await;
    std::fs::write(sandbox.work().join("art.toml"), "nonsense").unwrap();
    assert_eq!(sandbox.art(&["run", "Hi."]).await.code, 0);
    std::fs::write(sandbox.home().join("art.toml"), "nonsense").unwrap();
    assert_eq!(sandbox.art(&["run", "Hi."]).await.code, 2);
}

#[tokio::test]
async fn a_suspended_run_goes_on_from_anywhere_with_what_it_had() {
    let (mut sandbox, _provider) = Sandbox::scripted([shell("echo once >> effects"), "done".into()]).await;
    let run = sandbox.art(&["run", "--json", "--thread", "t", "--tools", "shell", "Go."]).await;
    assert_eq!(run.json(3)["suspension"]["request"]["call"]["name"], "shell");
    assert_eq!(sandbox.art(&["resume", "t", "--json"]).await.json(3)["status"], "suspended");
    sandbox.base_url = String::new();

    let resumed = sandbox.command(&["resume", "t", "--approve", "--json"]).current_dir(sandbox.home()).output().await;

    assert_eq!(Outcome::from(resumed.unwrap()).json(0)["response"], "done");
    assert_eq!(sandbox.art(&["resume", "t", "--approve", "--json"]).await.json(1)["error"]["kind"], "invalid_state");
    assert_eq!(sandbox.art(&["replay", "t"]).await.stdout, "done\n");
    assert_eq!(std::fs::read_to_string(sandbox.work().join("effects")).unwrap(), "once\n");
}

#[tokio::test]
async fn a_resumed_run_can_be_given_the_query_of_its_base_url_again() {
    let (sandbox, provider) = Sandbox::scripted([shell("true"), "done".into()]).await;
    let url = format!("{}?api-version=1", sandbox.base_url);
    assert_eq!(sandbox.art(&["run", "--thread", "t", "--tools", "shell", "Go."]).await.code, 3);
    assert_eq!(sandbox.art(&["resume", "t", "--approve", "--base-url", &url]).await.code, 0);
    assert_eq!(provider.requests()[1].query, "api-version=1");
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_in_a_tool_leaves_a_thread_that_the_provider_accepts() {
    let calls = shell("touch began; sleep 100").with_tool_call("shell", json!({"command": "touch second"}));
    let (sandbox, provider) = Sandbox::scripted([calls, "fine".into()]).await;
    let child =
        sandbox.command(&["run", "--json", "--thread", "t", "--yes", "--tools", "shell", "Go."]).spawn().unwrap();
    wait_until(|| sandbox.work().join("began").exists()).await;
    let pid = rustix::process::Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();

    assert_eq!(Outcome::from(child.wait_with_output().await.unwrap()).json(130)["status"], "cancelled");

    assert_eq!(sandbox.art(&["run", "--thread", "t", "And now?"]).await.stdout, "fine\n");
    assert!(provider.refusals().is_empty() && !sandbox.work().join("second").exists());
}

#[tokio::test]
async fn threads_are_listed_shown_exported_and_deleted() {
    let (sandbox, _provider) = Sandbox::scripted(["One.", "Two.", "Other."]).await;
    assert_eq!(with_input(&sandbox, &["chat", "--thread", "t"], b"First?\n\nSecond?\n").await.stdout, "One.\nTwo.\n");
    sandbox.art(&["run", "--thread", "u", "Else?"]).await;

    let listed = sandbox.art(&["threads", "list", "--json", "--search", "first"]).await.json(0);
    assert_eq!(listed["threads"].as_array().unwrap().iter().map(|it| &it["thread_id"]).collect::<Vec<_>>(), ["t"]);
    assert!(sandbox.art(&["threads", "show", "t"]).await.stdout.contains("User: Second?\n\nAssistant: Two."));
    art_testkit::Replayer::parse(&sandbox.art(&["threads", "export", "t"]).await.stdout).unwrap();
    assert_eq!(sandbox.art(&["threads", "delete", "t"]).await.code, 0);
    assert_eq!(sandbox.art(&["threads", "show", "t", "--json"]).await.json(1)["error"]["kind"], "not_found");
}

#[tokio::test]
async fn a_damaged_journal_is_named_and_no_model_is_called() {
    let (sandbox, provider) = Sandbox::scripted(["never"]).await;
    std::fs::write(sandbox.home().join("journal.sqlite"), "not a database, but long enough to be read as one").unwrap();
    let error = &sandbox.art(&["run", "--json", "Hi."]).await.json(1)["error"];
    assert!(error["kind"] == "storage" && error["message"].as_str().unwrap().contains("journal.sqlite"), "{error}");
    assert!(provider.requests().is_empty());
}

#[tokio::test]
async fn doctor_finds_that_tools_work_only_through_text() {
    let written = r#"<tool_call>[{"name": "calculator", "arguments": {"expression": "1234 * 5678"}}]</tool_call>"#;
    let replies =
        ["Hello.", "Some big number.", written].map(|text| ScriptedReply::text(text).with_usage(Usage::new(30, 5)));
    let (sandbox, _provider) = Sandbox::scripted(replies).await;
    let report = sandbox.art(&["doctor", "-m", "openai-compatible:m"]).await.stdout;
    assert!(
        report.contains("the server drops them")
            && report.ends_with("[providers.openai-compatible]\nprompted_tools = true\n"),
        "{report}"
    );
}

#[tokio::test]
async fn doctor_says_why_a_provider_is_not_usable() {
    let (sandbox, provider) = Sandbox::scripted(["never"]).await;
    // Every provider that doctor would contact is pointed at our own server.
    let table = |name| format!("providers.{name}.base_url = \"{}\"\n", provider.base_url());
    std::fs::write(sandbox.home().join("art.toml"), ["ollama", "vllm", "lmstudio", "llamacpp"].map(table).concat())
        .unwrap();
    let report = sandbox.art(&["doctor", "--json"]).await.json(0);
    let find = |name| report["providers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!((&find("groq")["ok"], &find("groq")["detail"]), (&json!(false), &json!("set GROQ_API_KEY")));
    assert_eq!(find("ollama")["ok"], true);
}

#[tokio::test]
async fn a_picture_that_the_model_reads_is_sent_and_only_named_on_the_screen() {
    let read = || ScriptedReply::tool_call("read_file", json!({"path": "a.png"}));
    let (sandbox, provider) = Sandbox::scripted([read(), "A dot.".into(), read(), "A dot.".into()]).await;
    std::fs::write(sandbox.work().join("a.png"), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").unwrap();
    std::fs::write(sandbox.home().join("art.toml"), r#"provider_tools = ["web_search"]"#).unwrap();
    let config = sandbox.home().join("art.toml");
    let shown = sandbox.art(&["--config", config.to_str().unwrap(), "run", "Look."]).await.stderr;
    assert!(shown.contains("+ a.png, image/png, 16 bytes") && shown.contains("no tool \"web_search\""), "{shown}");
    assert!(provider.requests()[1].body.to_string().contains("data:image/png;base64,iVBOR"));
    let result = sandbox.art(&["run", "--json", "Look."]).await.json(0);
    assert!(
        result["tool_calls_made"][0]["attachments"].is_array() && !result.to_string().contains("iVBOR"),
        "{result}"
    );
}

#[tokio::test]
async fn a_run_is_told_the_date_and_the_folder_unless_it_has_a_system_prompt() {
    let (sandbox, provider) = Sandbox::scripted(["One.", "Two."]).await;
    sandbox.art(&["run", "Hello."]).await;
    sandbox.art(&["run", "--system", "Be brief.", "Hello."]).await;
    let system = |request: usize| provider.requests()[request].body["messages"][0]["content"].to_string();
    let folder = sandbox.work().canonicalize().unwrap();
    assert!(system(0).contains("Today is") && system(0).contains(folder.to_str().unwrap()), "{}", system(0));
    assert!(!system(0).contains("<tool_call>"));
    assert_eq!(system(1), r#""Be brief.""#);
}
