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
    pub(crate) body: String,
}

/// One request to a server on this machine. `headers` are whole lines.
pub(crate) fn send(method: &str, url: &str, headers: &[String], body: &[u8]) -> Result<Response> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--globoff", "--noproxy", "*", "--max-time", "3600", "--request", method]);
    curl.args(["--write-out", "\n%{http_code} %{content_type}", "--url", url]);
    curl.args(headers.iter().flat_map(|header| ["--header", header]));
    curl.args((!body.is_empty()).then_some(["--data-binary", "@-"]).into_iter().flatten());
    curl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut process = curl.spawn().context("curl cannot be started; install it")?;
    process.stdin.take().context("curl has no input")?.write_all(body)?;
    let output = process.wait_with_output()?;
    ensure!(output.status.success(), "{method} {url}: {}", String::from_utf8_lossy(&output.stderr).trim());

    let printed = String::from_utf8(output.stdout).with_context(|| format!("{url} did not answer in UTF-8"))?;
    let (body, summary) = printed.rsplit_once('\n').context("curl printed no status")?;
    let (status, content_type) = summary.split_once(' ').unwrap_or((summary, ""));
    Ok(Response { status: status.parse()?, content_type: content_type.into(), body: body.into() })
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
