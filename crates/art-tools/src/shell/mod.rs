//! The `shell` tool.

mod capture;
mod confine;
mod terminal;
mod watch;

use std::{
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use art_core::{Effect, Secret, ToolCategory, ToolContext};
use art_process::{HARMLESS_VARIABLES, IfOrphaned, ProcessGroup};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use self::capture::Output;
pub(crate) use self::confine::can_confine;
pub use self::watch::ShellWatcher;
use crate::{FnTool, roots::Roots};

const SH: &str = "/bin/sh";
const DEFAULT_SECS: u64 = 30;
const MAX_SECS: u64 = 300;
/// How long output is awaited after the command's group has ended. Only a process that left the group needs it.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// Where tools are installed and whom they trust. Without these, one in an unusual place does not start.
const TOOL_SETTINGS: [&str; 13] = [
    "CARGO_HOME",
    "CONDA_PREFIX",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PYENV_ROOT",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
];
/// A confined command cannot write the user's caches, and some programs fail without one.
const CACHES: [(&str, &str); 2] = [("XDG_CACHE_HOME", ".cache"), ("npm_config_cache", ".npm")];
/// Holds POSIX semaphores and shared memory, which process pools need.
const SHARED_MEMORY: &str = "/dev/shm";

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// If unset, wherever the kernel can.
    pub(crate) confined: Option<bool>,
    pub(crate) env: Vec<(String, Secret)>,
    pub(crate) writable: Vec<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The command line
    command: String,
    /// Where to run it; the working directory if left out
    working_directory: Option<String>,
    /// Seconds until it is stopped: 30 if left out, at most 300
    timeout_secs: Option<u64>,
}

struct Shell {
    roots: Roots,
    env: Vec<(String, Secret)>,
    is_confined: bool,
    writable: Vec<PathBuf>,
}

pub(crate) fn tool(roots: Roots, Settings { confined, env, writable }: Settings) -> FnTool {
    let shell = Arc::new(Shell { roots, env, is_confined: confined.unwrap_or_else(can_confine), writable });
    let previewer = shell.clone();
    let description = "Runs a command with sh and returns its exit code and output.";
    let mut tool =
        FnTool::new_with_context("shell", description, move |arguments, context| shell.clone().run(arguments, context))
            .with_preview(move |arguments, context| std::future::ready(Some(previewer.preview(arguments, &context))))
            .with_spec(|spec| {
                spec.with_category(ToolCategory::Shell)
                    .with_effect(Effect::RunProcesses)
                    .with_timeout(Duration::from_secs(MAX_SECS + 10))
            });
    tool.grant_scope = command_and_folder;
    tool
}

fn command_and_folder(arguments: &Value, context: &ToolContext) -> Option<String> {
    let folder = context.working_directory().join(arguments["working_directory"].as_str().unwrap_or_default());
    let folder = folder.canonicalize().unwrap_or(folder);
    Some(json!([folder.to_string_lossy(), arguments["command"]]).to_string())
}

impl Shell {
    fn preview(&self, Arguments { command, working_directory, .. }: Arguments, context: &ToolContext) -> String {
        let Some(folder) = working_directory.filter(|folder| !folder.is_empty()) else { return format!("$ {command}") };
        let link_note = self.roots.resolve(&folder, context).map(|resolved| resolved.link_note()).unwrap_or_default();
        format!("{link_note}In {folder}:\n$ {command}")
    }

    async fn run(self: Arc<Self>, arguments: Arguments, context: ToolContext) -> Result<String, String> {
        let seconds = arguments.timeout_secs.filter(|it| *it > 0).unwrap_or(DEFAULT_SECS).min(MAX_SECS);
        let not_started = |error| format!("The command could not be started: {error}.");
        let mut command = self.command(&arguments, &context)?;
        let scratch = self.is_confined.then(tempfile::tempdir).transpose().map_err(not_started)?;
        let group = ProcessGroup::around(&mut command, IfOrphaned::Kill).map_err(not_started)?;
        terminal::detach(&mut command);
        let child = match &scratch {
            Some(scratch) => {
                let writable = self.writable_folders(scratch.path(), &context)?;
                self.point_at_scratch(&mut command, scratch.path());
                confine::spawn(&mut command, &writable)
            }
            None => command.spawn(),
        };
        let (status, output) =
            supervise(child.map_err(not_started)?, group, Duration::from_secs(seconds), &context).await;
        match status {
            Some(Ok(status)) => Ok(format!("{}{}{output}", describe(status), self.hint(&output))),
            Some(Err(error)) => Err(format!("The command's end could not be awaited: {error}.{output}")),
            None => Err(format!("The command timed out after {seconds} s and was stopped.{output}")),
        }
    }

    fn command(&self, arguments: &Arguments, context: &ToolContext) -> Result<Command, String> {
        let inherited =
            HARMLESS_VARIABLES.iter().chain(&TOOL_SETTINGS).filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(SH);
        command
            .args(["-c", "--", &arguments.command])
            .current_dir(self.directory(arguments.working_directory.as_deref().unwrap_or("."), context)?)
            .env_clear()
            .envs(inherited)
            .envs(self.env.iter().map(|(name, value)| (name, value.expose())))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Ok(command)
    }

    fn writable_folders(&self, scratch: &Path, context: &ToolContext) -> Result<Vec<PathBuf>, String> {
        let mut folders = self.roots.canonical(context)?;
        folders.extend([scratch.into(), SHARED_MEMORY.into()]);
        folders.extend_from_slice(&self.writable);
        Ok(folders)
    }

    /// Sends temporary files to `scratch`, and the caches too unless the host has set them.
    fn point_at_scratch(&self, command: &mut Command, scratch: &Path) {
        for (name, folder) in CACHES {
            if self.env.iter().all(|(given, _)| given != name) {
                command.env(name, scratch.join(folder));
            }
        }
        command.env("TMPDIR", scratch);
    }

    fn directory(&self, path: &str, context: &ToolContext) -> Result<PathBuf, String> {
        let resolved = self.roots.resolve(path, context)?;
        let directory = resolved.root.join(resolved.relative);
        if !directory.is_dir() {
            return Err(format!("`{path}` is not a directory. Leave `working_directory` out."));
        }
        Ok(directory)
    }

    fn hint(&self, output: &Output) -> &'static str {
        let may_be_refused = self.is_confined && output.complains_of("Permission denied");
        if may_be_refused { " (commands may write only in the allowed folders and in $TMPDIR)" } else { "" }
    }
}

/// Waits for the command while reading its output, then ends whatever it left running. No status means a timeout.
async fn supervise(
    mut child: Child,
    group: ProcessGroup,
    limit: Duration,
    context: &ToolContext,
) -> (Option<std::io::Result<ExitStatus>>, Output) {
    let mut output = Output::of(&mut child, context);
    let status = tokio::time::timeout(limit, async {
        tokio::select! {
            status = child.wait() => status,
            () = output.read_to_end() => child.wait().await,
        }
    });
    let status = status.await.ok();
    drop(group);
    tokio::time::timeout(LAST_OUTPUT, output.read_to_end()).await.ok();
    (status, output)
}

fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exit code: {code}"),
        None => format!("killed by signal {}", status.signal().unwrap_or_default()),
    }
}
