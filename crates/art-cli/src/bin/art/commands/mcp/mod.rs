//! `art mcp`

mod list;
mod login;

use art_core::{Result, Role};
use art_mcp::McpConnection;
use art_runtime::Runtime;
use serde_json::json;

use crate::{
    args::Global,
    exit::{Exit, Failure},
    terminal,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the tools, resources and prompts of the configured servers
    List {
        /// Only this server
        name: Option<String>,
    },
    /// Offer the agents as MCP tools, on standard input and output
    Serve(super::serve::HostArgs),
    /// Log in to a server with OAuth
    Login {
        /// The server, as in [mcp.NAME]
        name: String,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
    },
    /// Delete the tokens of a login
    Logout {
        /// The server, as in [mcp.NAME]
        name: String,
    },
    /// Print a resource
    Read {
        /// The server, as in [mcp.NAME]
        name: String,
        /// The resource's address
        uri: String,
    },
    /// Print a prompt, to pipe into `art run -`
    Prompt {
        /// The server, as in [mcp.NAME]
        name: String,
        /// The prompt
        prompt: String,
        /// What to fill it in with
        #[arg(value_name = "ARGUMENT=VALUE", value_parser = argument)]
        arguments: Vec<(String, String)>,
    },
}

pub(crate) async fn run(command: Command, global: &Global) -> Result<Exit, Failure> {
    let runtime = Runtime::new(global.load_config()?)?;
    match command {
        Command::Serve(args) => return super::serve::on_stdio(args, global).await,
        Command::List { name } => return list::run(&runtime, name, global).await,
        Command::Login { name, no_browser } => login::log_in(&runtime, &name, !no_browser, global).await?,
        Command::Logout { name } => login::log_out(&runtime, &name, global).await?,
        Command::Read { name, uri } => {
            let text = with_server(&runtime, &name, async |server| server.read_resource(&uri).await).await?;
            print(global, json!({"uri": uri, "text": text}), &text)?;
        }
        Command::Prompt { name, prompt, arguments } => {
            let messages = with_server(&runtime, &name, async |server| server.prompt(&prompt, arguments).await).await?;
            let is_dialogue = messages.iter().any(|message| message.role() != Role::User);
            let texts = messages.iter().map(|message| match message.role() {
                _ if !is_dialogue => message.text().into_owned(),
                Role::User => format!("User: {}", message.text()),
                _ => format!("Assistant: {}", message.text()),
            });
            let entries: Vec<_> = messages.iter().map(|it| json!({"role": it.role(), "text": it.text()})).collect();
            print(global, json!({"messages": entries}), &texts.collect::<Vec<_>>().join("\n\n"))?;
        }
    }
    Ok(Exit::Success)
}

/// Connects for as long as `work` takes.
async fn with_server<T>(
    runtime: &Runtime,
    name: &str,
    work: impl AsyncFnOnce(&McpConnection) -> Result<T>,
) -> Result<T> {
    let connection = runtime.mcp_server(name, ".".as_ref())?.connect().await?;
    let outcome = work(&connection).await;
    connection.close().await;
    outcome
}

fn print(global: &Global, json: serde_json::Value, text: &str) -> Result<(), Failure> {
    if global.json { terminal::print_json(&json) } else { terminal::print_line(text) }
}

fn argument(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected ARGUMENT=VALUE")
}
