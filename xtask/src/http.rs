//! HTTP through curl, which keeps a client and TLS out of this crate's build.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::shell;

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) content_type: String,
    pub(crate) body: Vec<u8>,
}

/// One request. `headers` are whole lines.
pub(crate) fn send(method: &str, url: &str, headers: &[String], body: &str) -> Result<Response> {
    // Headers and body go to curl's input, since other users can read a command line.
    let mut options: String = headers.iter().map(|header| option("header", header)).collect();
    if !body.is_empty() {
        options += &option("data-raw", body);
    }
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--globoff", "--noproxy", "127.0.0.1,localhost", "--max-time", "3600"]);
    curl.args(["--write-out", "%{stderr}%{http_code} %{content_type}", "--config", "-"]);
    curl.args(["--request", method, "--url", url]);
    curl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut process = curl.spawn().context("curl cannot be started; install it")?;
    process.stdin.take().context("curl has no input")?.write_all(options.as_bytes())?;
    let output = process.wait_with_output()?;
    let summary = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{method} {url}: {}", summary.lines().next().unwrap_or_default());

    let (status, content_type) = summary.split_once(' ').context("curl printed no status")?;
    Ok(Response { status: status.parse()?, content_type: content_type.into(), body: output.stdout })
}

/// A line of curl's configuration.
fn option(name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n").replace('\r', r"\r");
    format!("{name} = \"{value}\"\n")
}

/// Fetches a file unless it is there. An interrupted download is continued, and never passes for a whole one.
pub(crate) fn download(url: &str, file: &Path) -> Result<()> {
    if file.exists() {
        return Ok(());
    }
    let partial = file.with_added_extension("part");
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--location", "--progress-bar", "--retry", "3", "--continue-at", "-", "--create-dirs"]);
    shell::run(curl.args(["--url", url, "--output"]).arg(&partial))?;
    fs::rename(&partial, file).with_context(|| format!("{} cannot be written", file.display()))
}
