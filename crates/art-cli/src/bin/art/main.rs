//! The `art` command.

mod args;
mod commands;
mod connect;
mod default_prompt;
mod exit;
mod family;
mod input;
mod interrupt;
#[path = "../../logging.rs"]
mod logging;
mod session;
mod terminal;
mod waits;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    args::{Global, SessionArgs},
    commands::{call, chat, doctor, embed, hub, jobs, mcp, replay, resume, run, serve, threads},
    exit::{Exit, Failure},
};

/// Runs LLM agents that do not lose work.
#[derive(Parser)]
#[command(name = "art", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Run an agent to its end
    Run(run::Args),
    /// Talk with an agent
    Chat(SessionArgs),
    /// Serve the agents over HTTP, with a chat page
    Serve(serve::Args),
    /// Make one model call; no tools run
    Call(call::Args),
    /// Turn texts into vectors
    Embed(embed::Args),
    /// Continue an interrupted, suspended or failed run
    Resume(resume::Args),
    /// Run a stored thread's agent again from its journal alone
    Replay(replay::Args),
    /// List, show, export, fork or delete stored threads
    #[command(subcommand)]
    Threads(threads::Command),
    /// Submit, list, await and cancel jobs of the Redis queue
    Jobs(jobs::Args),
    /// Log in to MCP servers, see what they offer, or be one
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Say which providers are usable; with --model, probe one
    Doctor(doctor::Args),
    /// Serve a web page of threads, jobs and workers
    Hub(hub::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[tokio::main]
async fn main() {
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| exit::usage(&error));
    logging::start("warn");
    let exit = dispatch(command, &global).await.unwrap_or_else(|failure| failure.report(global.json));
    logging::finish();
    // Not by returning: the runtime would wait for a thread that is blocked on the terminal.
    std::process::exit(exit as i32);
}

async fn dispatch(command: Command, global: &Global) -> Result<Exit, Failure> {
    match command {
        Command::Run(args) => run::run(args, global).await,
        Command::Chat(args) => chat::run(args, global).await,
        Command::Serve(args) => serve::run(args, global).await,
        Command::Call(args) => call::run(args, global).await,
        Command::Embed(args) => embed::run(args, global).await,
        Command::Resume(args) => resume::run(args, global).await,
        Command::Replay(args) => replay::run(args, global).await,
        Command::Threads(command) => threads::run(command, global).await,
        Command::Jobs(args) => jobs::run(args, global).await,
        Command::Mcp(command) => mcp::run(command, global).await,
        Command::Doctor(args) => doctor::run(args, global).await,
        Command::Hub(args) => hub::run(args, global).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "art", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Success)
        }
    }
}
