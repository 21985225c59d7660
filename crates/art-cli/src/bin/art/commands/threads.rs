//! `art threads`

use art_agent::{Filter, Thread, Threads};
use art_core::{
    Error, ErrorKind, Role,
    journal::{Journal, Record, ThreadQuery, ThreadSummary},
};
use art_runtime::Runtime;
use serde_json::json;

use crate::{
    args::Global,
    exit::{Exit, Failure},
    terminal::{self, gist},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List threads, newest first
    List {
        /// Only threads whose id or first question holds this
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
        /// How many to skip
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Show a thread's messages, todo list and open suspension
    Show {
        /// The thread
        thread: String,
    },
    /// Print a thread's journal, one JSON record a line
    Export {
        /// The thread
        thread: String,
    },
    /// Delete a thread for good
    Delete {
        /// The thread
        thread: String,
    },
}

pub(crate) async fn run(command: Command, global: &Global) -> Result<Exit, Failure> {
    let threads = Threads::new(Runtime::new(global.load_config()?)?.journal().await?);
    match command {
        Command::List { search, limit, offset } => {
            let query = search.into_iter().fold(ThreadQuery::page(offset, limit), ThreadQuery::with_search);
            list(&threads.journal().list(&query).await?, global)?;
        }
        Command::Show { thread } => show(&threads, &threads.get(thread), global).await?,
        Command::Export { thread } => export(&threads.get(thread), global).await?,
        Command::Delete { thread } => delete(&threads, &threads.get(thread), global).await?,
    }
    Ok(Exit::Success)
}

fn list(threads: &[ThreadSummary], global: &Global) -> Result<(), Failure> {
    if global.json {
        return terminal::print_json(&json!({"threads": threads.iter().map(describe).collect::<Vec<_>>()}));
    }
    if threads.is_empty() {
        terminal::note("No threads. `art run` and `art chat` make them.");
    }
    let width = threads.iter().map(|thread| thread.id.as_str().chars().count()).max().unwrap_or(0).min(40);
    threads.iter().try_for_each(|thread| {
        let time = i64::try_from(thread.updated_at.as_millis() / 1000)
            .ok()
            .and_then(|it| jiff::Timestamp::from_second(it).ok());
        let (time, status) = (time.unwrap_or_default(), thread.status.to_string());
        terminal::print_line(&format!("{:width$}  {time}  {status:15}  {}", thread.id, gist(&thread.title, 60)))
    })
}

fn describe(thread: &ThreadSummary) -> serde_json::Value {
    let ThreadSummary { id, title, status, records, created_at, updated_at, .. } = thread;
    json!({"thread_id": id, "title": title, "status": status, "records": records, "created_at": created_at, "updated_at": updated_at})
}

async fn show(threads: &Threads, thread: &Thread, global: &Global) -> Result<(), Failure> {
    let summary = threads.journal().summary(thread.id()).await?.ok_or_else(|| missing(thread))?;
    let (messages, plan) = (thread.history(Filter::all()).await?, thread.plan().await?);
    let suspension = thread.suspension().await?;
    if global.json {
        let mut shown = describe(&summary);
        (shown["messages"], shown["plan"], shown["suspension"]) = (json!(messages), json!(plan), json!(suspension));
        return terminal::print_json(&shown);
    }
    let mut lines = vec![format!("Thread {}: {}", summary.id, summary.status)];
    lines.extend(messages.iter().map(|message| match message.role {
        Role::Tool => format!("\nTool: {}", gist(&message.text, 200)),
        role => format!("\n{role:?}: {}", message.text),
    }));
    if let Some(plan) = plan {
        lines.push(format!("\nPlan: {}", plan.title));
        lines.extend(plan.items.iter().map(|item| format!("  {}. {} ({})", item.id, item.description, item.status)));
    }
    let waiting = suspension.map(|open| open.request.call);
    lines.extend(waiting.map(|call| format!("\nWaiting for a decision on {} {}", call.name(), call.arguments())));
    terminal::print_line(&lines.join("\n"))
}

async fn export(thread: &Thread, global: &Global) -> Result<(), Failure> {
    let records = thread.records().await?;
    if global.json {
        return terminal::print_json(&json!({"thread_id": thread.id(), "records": records}));
    }
    records.iter().map(Record::to_json).try_for_each(|line| terminal::print_line(&line?))
}

async fn delete(threads: &Threads, thread: &Thread, global: &Global) -> Result<(), Failure> {
    let claim = threads.journal().claim(thread.id()).await?;
    let deleted = threads.journal().delete(thread.id()).await;
    claim.release().await;
    match (deleted?, global.json) {
        (false, _) => Err(missing(thread).into()),
        (true, true) => terminal::print_json(&json!({"thread_id": thread.id(), "deleted": true})),
        (true, false) => Ok(()),
    }
}

fn missing(thread: &Thread) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no thread {}", thread.id()))
}
