//! Runs `art` with a home and a working directory of its own, and none of this machine's settings.

use std::{
    path::PathBuf,
    process::{Output, Stdio},
};

use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::Value;
use tokio::process::Command;

pub(crate) struct Sandbox {
    root: tempfile::TempDir,
    pub(crate) base_url: String,
}

pub(crate) struct Outcome {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    /// `base_url` is that of the default model, a Chat Completions server.
    pub(crate) fn new(base_url: &str) -> Self {
        let sandbox = Self { root: tempfile::tempdir().unwrap(), base_url: base_url.into() };
        [sandbox.home(), sandbox.work()].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        sandbox
    }

    pub(crate) async fn scripted(
        replies: impl IntoIterator<Item = impl Into<ScriptedReply>>,
    ) -> (Self, StrictProvider) {
        let provider = StrictProvider::start(Wire::ChatCompletions, replies).await.unwrap();
        (Self::new(provider.base_url()), provider)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub(crate) fn work(&self) -> PathBuf {
        self.root.path().join("work")
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_art"));
        command
            .args(arguments)
            .current_dir(self.work())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        command.env("ART_HOME", self.home()).env("ART_MODEL", "openai-compatible:m");
        command.env("OPENAI_BASE_URL", &self.base_url).env("OPENAI_API_KEY", "test-key");
        // No search for cloud credentials may ask a metadata address, or read the user's own files.
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("NO_GCE_CHECK", "true");
        command.env("AZURE_TOKEN_CREDENTIALS", "dev").env("HOME", self.home());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    pub(crate) async fn art(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).spawn().unwrap().wait_with_output().await.unwrap().into()
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub(crate) async fn wait_until(mut condition: impl FnMut() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), waiting).await.expect("it never happened");
}
