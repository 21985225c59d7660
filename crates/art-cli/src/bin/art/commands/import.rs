//! `art threads import`

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use art_core::{
    Error, ErrorKind, Result, ThreadId,
    journal::{Entry, Journal, JournalExt, Record, ThreadSummary},
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::{args::Global, exit::Failure, family, input, terminal};

const MOST_MIB: u64 = 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What `art threads export` printed, with or without --json; - is standard input
    file: PathBuf,
    /// The thread's id [default: the one that the export shows, else the file's name without its extension]
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
}

#[derive(Default)]
struct Export {
    /// Only an export in JSON says it.
    id: Option<ThreadId>,
    records: Vec<Record>,
    /// Each comes after its parent.
    children: Vec<(ThreadId, Vec<Record>)>,
}

/// An export in JSON.
#[derive(Deserialize)]
struct Document {
    thread_id: ThreadId,
    records: Vec<Box<RawValue>>,
    #[serde(default)]
    children: Vec<Document>,
}

/// The line before a child's records.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChildLine {
    thread: ThreadId,
}

pub(crate) async fn run(args: Args, journal: &dyn Journal, global: &Global) -> Result<(), Failure> {
    let file = Some(args.file.as_path()).filter(|file| *file != Path::new("-"));
    let name = file.map_or_else(|| "standard input".to_owned(), |file| file.display().to_string());
    let text = input::text(&name, file, MOST_MIB)?;
    let export = Export::parse(&text)
        .map_err(|error| Failure::usage(format!("{name} is not an export: {}", error.message())))?;
    let id = export.choose_id(args.thread, file)?;
    let threads: Vec<_> = [(id.clone(), export.records)].into_iter().chain(export.children).collect();
    check(&threads).map_err(|cause| Failure::usage(format!("{name} is not a whole export: {cause}")))?;

    let missing = missing_in(journal, &threads).await?;
    store(journal, &missing).await?;
    if global.json {
        let imported: Vec<_> = missing.iter().map(|(id, _)| id).collect();
        return terminal::print_json(&json!({"thread_id": id, "imported": imported}));
    }
    if missing.is_empty() {
        terminal::note("The journal has all of it already.");
    }
    terminal::print_line(id.as_str())
}

impl Export {
    fn parse(text: &str) -> Result<Self> {
        let Ok(top) = serde_json::from_str::<Document>(text) else { return Self::parse_lines(text) };
        let records =
            |of: &Document| of.records.iter().map(|json| Record::from_json(json.get())).collect::<Result<_>>();
        let children = top.children.iter().map(|child| Ok((child.thread_id.clone(), records(child)?)));
        Ok(Self { records: records(&top)?, children: children.collect::<Result<_>>()?, id: Some(top.thread_id) })
    }

    fn parse_lines(text: &str) -> Result<Self> {
        let mut export = Self::default();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            if let Ok(ChildLine { thread }) = serde_json::from_str(line) {
                export.children.push((thread, Vec::new()));
                continue;
            }
            let record =
                Record::from_json(line).map_err(|error| error.map_message(|why| format!("line {number}: {why}")))?;
            match export.children.last_mut() {
                Some((_, records)) => records.push(record),
                None => export.records.push(record),
            }
        }
        Ok(export)
    }

    fn choose_id(&self, given: Option<String>, file: Option<&Path>) -> Result<ThreadId, Failure> {
        match (given.map(ThreadId::from), self.id_known_to_children()) {
            (Some(given), Some(known)) if given != known => {
                Err(Failure::usage(format!("its children know the thread as {known}, so it cannot get another id")))
            }
            (given, known) => {
                let of_file = file.and_then(Path::file_stem).map(|stem| ThreadId::from(&*stem.to_string_lossy()));
                let id = given.or(known).or(self.id.clone()).or(of_file);
                id.ok_or_else(|| Failure::usage("the export does not name its thread; give --thread"))
            }
        }
    }

    /// The children from before a fork are the original's, and know that one.
    fn id_known_to_children(&self) -> Option<ThreadId> {
        let own_records = self.records.rsplit(|record| matches!(record.entry(), Entry::Forked(_))).next()?;
        let own_children = family::children(own_records);
        let (_, records) = self.children.iter().find(|(id, _)| own_children.contains(id))?;
        records.iter().find_map(|record| match record.entry() {
            Entry::RunStarted(start) => Some(start.parent.as_ref()?.thread_id.clone()),
            _ => None,
        })
    }
}

fn check(threads: &[(ThreadId, Vec<Record>)]) -> Result<(), String> {
    let mut seen = HashSet::new();
    for (id, records) in threads {
        if !seen.insert(id) {
            return Err(format!("it has thread {id} twice"));
        }
        if records.is_empty() {
            return Err(format!("it has no record of thread {id}"));
        }
        if let Some((seq, record)) = (0..).zip(records).find(|(seq, record)| record.seq != *seq) {
            return Err(format!("thread {id} has record {} where record {seq} belongs", record.seq));
        }
        ThreadSummary::new(id.clone()).append(records).map_err(|error| error.message().to_owned())?;
    }
    Ok(())
}

/// Fails if the journal has one of the threads with other records. One that has gone on since an import is left alone.
async fn missing_in<'a>(
    journal: &dyn Journal,
    threads: &'a [(ThreadId, Vec<Record>)],
) -> Result<Vec<&'a (ThreadId, Vec<Record>)>> {
    let mut missing = Vec::new();
    for thread @ (id, records) in threads {
        let stored = journal.read_all(id).await?;
        if stored.is_empty() {
            missing.push(thread);
        } else if !stored.starts_with(records) {
            let why = format!("thread {id} exists with other records, so nothing was imported; delete it first");
            return Err(Error::new(ErrorKind::Conflict, why));
        }
    }
    Ok(missing)
}

/// Each thread is one append, and the top one comes last, so a host never continues a run that is half there.
async fn store(journal: &dyn Journal, threads: &[&(ThreadId, Vec<Record>)]) -> Result<()> {
    for (id, records) in threads.iter().rev() {
        let unfinished =
            |why: &str| format!("thread {id} was not imported: {why}; importing again adds what is missing");
        journal.append(id, records).await.map_err(|error| error.map_message(unfinished))?;
    }
    Ok(())
}
