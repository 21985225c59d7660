//! `art mcp login` and `art mcp logout`

use std::{
    io::IsTerminal,
    process::{Command, Stdio},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use art_mcp::Login;
use art_runtime::Runtime;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::print;
use crate::{args::Global, exit::Failure, terminal};

const PATIENCE: Duration = Duration::from_secs(10 * 60);

pub(super) async fn log_in(runtime: &Runtime, name: &str, may_browse: bool, global: &Global) -> Result<(), Failure> {
    let login = runtime.mcp_oauth(name)?.login(&runtime.mcp_server(name, ".".as_ref())?).await?;
    terminal::note(&format!("To log in to `{name}`, open this address:\n\n{}\n", login.address()));
    terminal::note("A browser on another machine ends at a page that does not load. Paste that page's address here.");
    if may_browse {
        open_browser(login.address(), runtime.config().variable("BROWSER"));
    }
    tokio::select! {
        outcome = login.wait() => outcome?,
        outcome = pasted(&login) => outcome?,
        () = tokio::time::sleep(PATIENCE) => {
            return Err(Error::new(ErrorKind::Timeout, "nobody logged in within 10 minutes").into());
        }
    }
    print(global, json!({"status": "success", "server": name}), &format!("Logged in to `{name}`."))
}

pub(super) async fn log_out(runtime: &Runtime, name: &str, global: &Global) -> Result<(), Failure> {
    let was_logged_in = runtime.mcp_oauth(name)?.logout().await?;
    let text = if was_logged_in { format!("Logged out of `{name}`.") } else { format!("`{name}` had no login.") };
    print(global, json!({"status": "success", "server": name, "was_logged_in": was_logged_in}), &text)
}

/// Never ends if the input does, since a browser may still come.
async fn pasted(login: &Login) -> Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match login.finish(&line).await {
            Err(_) if line.trim().is_empty() => {}
            Err(error) if error.kind() == ErrorKind::InvalidRequest => terminal::warn(error.message()),
            outcome => return outcome,
        }
    }
    std::future::pending().await
}

/// The address has been printed, so a failure costs nothing.
fn open_browser(address: &str, chosen: Option<&str>) {
    let words = match chosen {
        Some(program) => vec![program],
        None if !std::io::stderr().is_terminal() => return,
        None if cfg!(target_os = "macos") => vec!["open"],
        None if cfg!(windows) => vec!["rundll32", "url.dll,FileProtocolHandler"],
        None => vec!["xdg-open"],
    };
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().ok();
}
