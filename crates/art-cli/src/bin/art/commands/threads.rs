//! `art threads`

use std::collections::{HashMap, HashSet};

use art_agent::{Filter, Thread, Threads};
use art_core::{
    Error, ErrorKind, Role,
    journal::{Entry, JournalExt, Record, StepStart, ThreadFilter, ThreadQuery, ThreadStatus, ThreadSummary},
};
use art_runtime::Runtime;
use serde_json::json;

use super::import;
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
        /// Only threads with this status; interrupted is an open run that no process holds
        #[arg(long, value_parser = parse_status)]
        status: Option<ThreadStatus>,
        /// Only threads that this named agent has
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Only this end user's threads
        #[arg(long, value_name = "ID")]
        user: Option<String>,
        /// Only the children of this thread
        #[arg(long, value_name = "THREAD")]
        parent: Option<String>,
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
    /// Store an exported thread and its children, from any store
    Import(import::Args),
    /// Copy a thread, to go on from there in another way
    Fork {
        /// The thread
        thread: String,
        /// The copy's id
        new: String,
        /// Copy up to and with this record, where no call may be open [default: the last]
        #[arg(long, value_name = "SEQ")]
        at: Option<u64>,
        /// Copy what came before the run that has this record, as to edit that run's message
        #[arg(long, value_name = "SEQ", conflicts_with = "at")]
        before: Option<u64>,
    },
    /// Delete a thread and its children for good
    Delete {
        /// The thread
        thread: String,
    },
}

pub(crate) async fn run(command: Command, global: &Global) -> Result<Exit, Failure> {
    let threads = Threads::new(Runtime::new(global.load_config()?)?.store().await?);
    match command {
        Command::List { search, status, agent, user, parent, limit, offset } => {
            let mut query = ThreadQuery::page(offset, limit);
            query.search = search;
            let mut filter = ThreadFilter::default();
            filter.status = status;
            filter.agent = agent;
            filter.user = user;
            filter.parent = parent.map(Into::into);
            let found = threads.journal().threads(&filter, &query).await?;
            if found.is_empty() && !global.json {
                let is_whole_list = filter == ThreadFilter::default() && query.search.is_none() && offset == 0;
                terminal::note(if is_whole_list { "No threads. `art run` and `art chat` make them." } else { "None." });
            }
            list(&found, global)?;
        }
        Command::Fork { thread, new, at, before } => {
            let original = threads.get(thread);
            let copy = match before {
                Some(seq) => original.fork_before(new, seq).await?,
                None => original.fork(new, at).await?,
            };
            report_fork(&original, &copy, global)?;
        }
        Command::Show { thread } => show(&threads, &threads.get(thread), global).await?,
        Command::Export { thread } => export(&threads, &threads.get(thread), global).await?,
        Command::Import(args) => import::run(args, &**threads.journal(), global).await?,
        Command::Delete { thread } => delete(&threads.get(thread), global).await?,
    }
    Ok(Exit::Success)
}

fn list(threads: &[ThreadSummary], global: &Global) -> Result<(), Failure> {
    if global.json {
        return terminal::print_json(&json!({"threads": threads.iter().map(summary_json).collect::<Vec<_>>()}));
    }
    let width = threads.iter().map(|thread| thread.id.as_str().chars().count()).max().unwrap_or(0).min(40);
    for thread in threads {
        let time = terminal::utc(thread.updated_at);
        let status = thread.status.to_string();
        terminal::print_line(&format!("{:width$}  {time}  {status:15}  {}", thread.id, gist(&thread.title, 60)))?;
    }
    Ok(())
}

fn summary_json(thread: &ThreadSummary) -> serde_json::Value {
    let ThreadSummary { id, title, status, records, created_at, updated_at, agent, parent, user, .. } = thread;
    json!({
        "thread_id": id, "title": title, "status": status, "records": records,
        "created_at": created_at, "updated_at": updated_at, "agent": agent, "parent": parent, "user": user,
    })
}

async fn show(threads: &Threads, thread: &Thread, global: &Global) -> Result<(), Failure> {
    let mut summary = threads.journal().summary(thread.id()).await?.ok_or_else(|| missing(thread))?;
    summary.status = threads.journal().status(&summary).await?;
    let messages = thread.history(Filter::all()).await?;
    let plan = thread.plan().await?;
    let records = thread.records().await?;
    let waits = thread.suspensions().await?;
    if global.json {
        let mut shown = summary_json(&summary);
        shown["messages"] = json!(messages);
        shown["plan"] = json!(plan);
        shown["suspension"] = json!(waits.first());
        shown["suspensions"] = json!(waits);
        shown["inbox"] = json!(summary.inbox().collect::<Vec<_>>());
        shown["children"] = json!(family::children(&records));
        return terminal::print_json(&shown);
    }
    let mut lines = vec![format!("Thread {}: {}", summary.id, summary.status)];
    if let Some(parent) = &summary.parent {
        lines.push(format!("A child of thread {parent}, through which it is answered"));
    }
    let current = family::current_version(threads, thread.id().as_str()).await?;
    if current != *thread.id() {
        lines.push(format!(
            "A message was edited, regenerated or taken back; the conversation goes on in thread {current}"
        ));
    }
    let mut story = landmarks(&records);
    story.extend(unfinished_calls(&records));
    story.extend(messages.iter().map(|message| match message.role {
        Role::Tool => (message.id, format!("Tool: {}", gist(&message.text, 200))),
        role => (message.id, format!("{role:?}: {}", message.text)),
    }));
    story.sort_by_key(|(seq, _)| *seq);
    lines.extend(story.iter().map(|(_, text)| format!("\n{text}")));
    if summary.inbox().len() > 0 {
        lines.push(format!("\nMessages in its inbox: {}", summary.inbox().len()));
    }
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
fn landmarks(records: &[Record]) -> Vec<(u64, String)> {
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
        Entry::Forked(fork) => Some(format!("[Forked from thread {}]", fork.from)),
        Entry::Skipped => Some("[A record of a later release]".into()),
        _ => None,
    };
    records.iter().filter_map(|record| Some((record.seq, describe(record.entry())?))).collect()
}

/// The calls that have begun and not ended, by sequence number. After a kill, these may have taken effect.
fn unfinished_calls(records: &[Record]) -> Vec<(u64, String)> {
    let mut arguments = HashMap::new();
    let mut begun = HashMap::new();
    for record in records {
        match record.entry() {
            Entry::ModelReplied(reply) => {
                arguments.extend(reply.message.tool_calls().map(|call| (call.id(), call.arguments())));
            }
            Entry::ToolStarted(call) => {
                let arguments = gist(arguments.get(call.id()).unwrap_or(&""), 200);
                begun
                    .insert(call.id(), (record.seq, format!("[Begun, and not finished: {} {arguments}]", call.name())));
            }
            Entry::ToolFinished(end) => {
                begun.remove(end.call.id());
            }
            _ => {}
        }
    }
    begun.into_values().collect()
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

async fn delete(thread: &Thread, global: &Global) -> Result<(), Failure> {
    match (thread.delete().await?, global.json) {
        (false, _) => Err(missing(thread).into()),
        (true, true) => terminal::print_json(&json!({"thread_id": thread.id(), "deleted": true})),
        (true, false) => Ok(()),
    }
}

fn report_fork(original: &Thread, copy: &Thread, global: &Global) -> Result<(), Failure> {
    if global.json {
        return terminal::print_json(&json!({"thread_id": copy.id(), "forked_from": original.id()}));
    }
    terminal::print_line(copy.id().as_str())
}

fn parse_status(word: &str) -> Result<ThreadStatus, &'static str> {
    serde_json::from_value(word.into()).map_err(|_| {
        "expected idle, running, interrupted, suspended, success, partial, cancelled, iteration_limit, budget_exceeded \
         or error"
    })
}

fn missing(thread: &Thread) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no thread {}", thread.id()))
}
