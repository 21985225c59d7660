//! `art threads`

use std::collections::{BTreeMap, HashSet};

use art_agent::{Filter, Thread, Threads};
use art_core::{
    Error, ErrorKind, Role,
    journal::{Entry, Journal, Record, StepStart, ThreadQuery, ThreadSummary},
};
use art_runtime::Runtime;
use serde_json::json;

use crate::{
    args::Global,
    exit::{Exit, Failure},
    family,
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
    /// Show a thread's messages, children, todo list and open waits
    Show {
        /// The thread
        thread: String,
    },
    /// Print a thread's journal, one JSON record a line, and then its children's
    Export {
        /// The thread
        thread: String,
    },
    /// Delete a thread and its children for good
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
        Command::Export { thread } => export(&threads, &threads.get(thread), global).await?,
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
        let (time, status) = (terminal::utc(thread.updated_at), thread.status.to_string());
        terminal::print_line(&format!("{:width$}  {time}  {status:15}  {}", thread.id, gist(&thread.title, 60)))
    })
}

fn describe(thread: &ThreadSummary) -> serde_json::Value {
    let ThreadSummary { id, title, status, records, created_at, updated_at, agent, parent, .. } = thread;
    json!({
        "thread_id": id, "title": title, "status": status, "records": records,
        "created_at": created_at, "updated_at": updated_at, "agent": agent, "parent": parent,
    })
}

async fn show(threads: &Threads, thread: &Thread, global: &Global) -> Result<(), Failure> {
    let summary = threads.journal().summary(thread.id()).await?.ok_or_else(|| missing(thread))?;
    let (messages, plan) = (thread.history(Filter::all()).await?, thread.plan().await?);
    let (records, waits) = (thread.records().await?, thread.suspensions().await?);
    if global.json {
        let mut shown = describe(&summary);
        shown["messages"] = json!(messages);
        shown["plan"] = json!(plan);
        shown["suspension"] = json!(waits.first());
        shown["suspensions"] = json!(waits);
        shown["children"] = json!(family::children(&records));
        return terminal::print_json(&shown);
    }
    let mut lines = vec![format!("Thread {}: {}", summary.id, summary.status)];
    lines.extend(
        summary.parent.iter().map(|parent| format!("A child of thread {parent}, through which it is answered")),
    );
    let mut story = landmarks(&records);
    story.extend(messages.iter().map(|message| match message.role {
        Role::Tool => (message.id, format!("Tool: {}", gist(&message.text, 200))),
        role => (message.id, format!("{role:?}: {}", message.text)),
    }));
    lines.extend(story.values().map(|text| format!("\n{text}")));
    if let Some(plan) = plan {
        lines.push(format!("\nPlan: {}", plan.title));
        lines.extend(plan.items.iter().map(|item| format!("  {}. {} ({})", item.id, item.description, item.status)));
    }
    if !waits.is_empty() {
        lines.push("\nOpen waits:".into());
        lines.extend(waits.iter().map(|wait| format!("  {}", terminal::wait_line(wait))));
    }
    terminal::print_line(&lines.join("\n"))
}

/// What happened between the messages, by sequence number.
fn landmarks(records: &[Record]) -> BTreeMap<u64, String> {
    let mut children = HashSet::new();
    let mut describe = |entry: &Entry| match entry {
        Entry::RunStarted(start) => Some(format!("[Agent {}]", start.name.as_ref()?)),
        Entry::HandedOff(start) => Some(format!("[Handed off to {}]", start.name.as_ref()?)),
        Entry::StepStarted(StepStart { step, child: Some(child), .. }) => {
            children.insert(child.clone()).then(|| format!("[{} works on thread {child}]", step.name))
        }
        Entry::StepFinished(end) => Some(match &end.error {
            Some(error) => format!("[{} failed: {}]", end.step.name, gist(error.message(), 200)),
            None => format!("[{} has finished]", end.step.name),
        }),
        Entry::Signalled(signal) => Some(format!("[Signal {}: {}]", signal.name, gist(&signal.value.to_string(), 200))),
        Entry::Skipped => Some("[A record of a later release]".into()),
        _ => None,
    };
    records.iter().filter_map(|record| Some((record.seq, describe(record.entry())?))).collect()
}

async fn export(threads: &Threads, thread: &Thread, global: &Global) -> Result<(), Failure> {
    if !global.json {
        return terminal::print(&thread.export_with_children().await?);
    }
    let records = thread.records().await?;
    let children = family::descendants(&**threads.journal(), &records).await?;
    let children: Vec<_> = children.iter().map(|(id, records)| json!({"thread_id": id, "records": records})).collect();
    terminal::print_json(&json!({"thread_id": thread.id(), "records": records, "children": children}))
}

async fn delete(threads: &Threads, thread: &Thread, global: &Global) -> Result<(), Failure> {
    let journal = &**threads.journal();
    // A parent that found its child gone would have the task done again.
    if let Ok(Some(top)) = family::top_above(journal, thread.id()).await {
        let message = format!("thread {} is a child's, and is deleted with thread {top}", thread.id());
        return Err(Error::new(ErrorKind::InvalidState, message).into());
    }
    let claim = journal.claim(thread.id()).await?;
    let deleted = delete_with_children(journal, thread).await;
    claim.release().await;
    match (deleted?, global.json) {
        (false, _) => Err(missing(thread).into()),
        (true, true) => terminal::print_json(&json!({"thread_id": thread.id(), "deleted": true})),
        (true, false) => Ok(()),
    }
}

/// Parents go first, so that a kill half-way leaves nothing that could be resumed without its children.
async fn delete_with_children(journal: &dyn Journal, thread: &Thread) -> Result<bool, Error> {
    // A thread that cannot be read can still be deleted.
    let records = thread.records().await.unwrap_or_default();
    let children = family::descendants(journal, &records).await.unwrap_or_default();
    let existed = journal.delete(thread.id()).await?;
    for (child, _) in children {
        // A copy of a thread names the children of the original.
        if family::top_above(journal, &child).await?.is_none() {
            journal.delete(&child).await?;
        }
    }
    Ok(existed)
}

fn missing(thread: &Thread) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no thread {}", thread.id()))
}
