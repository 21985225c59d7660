//! Reads the total of each invoice in a folder, ten at a time, adds them up and asks for a sign-off. Kill it at any
//! moment and run it again: it pays again only for the calls that were in flight. The journal is `batch.sqlite`.
//!
//! ```sh
//! cargo run -p art-integration --example document_batch -- ollama:qwen3:8b invoices
//! cargo run -p art-integration --example document_batch -- ollama:qwen3:8b invoices --approve
//! ```

use std::{fs, io, path::PathBuf};

use art_agent::{Agent, AgentBuilder, Decision, RunResult};
use art_core::{ErrorKind, Result, Steps};
use art_runtime::{Config, Runtime};
use art_store_sqlite::SqliteJournal;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Invoice {
    total_cents: u64,
}

async fn add_up(folder: PathBuf, cx: Steps) -> Result<String> {
    let list = || async { fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>() };
    let files = cx.idempotent_step("list", list).await?;
    let invoices = cx
        .each(10, &files, |file, cx| async move {
            let name = file.display();
            let text = cx.idempotent_step(format!("load {name}"), || async { fs::read_to_string(file) }).await?;
            let reader = cx.context().dependency::<Agent>()?;
            Ok(cx.run(format!("read {name}"), reader, text).typed::<Invoice>().await?)
        })
        .await?;
    let total: u64 = invoices.iter().map(|invoice| invoice.total_cents).sum();
    let is_approved = cx.ask("sign-off", format!("Book {total} cents from {} invoices?", files.len())).await?.approved;
    Ok(format!("{total} cents are {}.", if is_approved { "booked" } else { "not booked" }))
}

fn batch(reader: AgentBuilder, journal: SqliteJournal) -> Agent {
    let reader = reader.settings(|it| it.with_system_prompt("Give the invoice's total.")).build();
    Agent::workflow("add_up", add_up).dependency(reader).journal(journal).build()
}

/// Begins the folder's batch, or goes on with it.
async fn work(batch: &Agent, folder: &str, approves: bool) -> Result<RunResult> {
    let run = match batch.threads().get(folder).suspension().await {
        Err(error) if error.kind() == ErrorKind::NotFound => batch.run(folder).thread(folder),
        Err(error) => return Err(error),
        Ok(Some(open)) if approves => batch.resume(folder).decision(open.id, Decision::approve()),
        Ok(_) => batch.resume(folder),
    };
    Ok(run.await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, folder, flags @ ..] = arguments.as_slice() else {
        return Err("usage: document_batch PROVIDER:MODEL FOLDER [--approve]".into());
    };
    let runtime = Runtime::new(Config::load(None)?)?;
    let batch = batch(runtime.agent(model.parse()?), SqliteJournal::open("batch.sqlite").await?);
    let result = work(&batch, folder, flags == ["--approve"]).await?;
    match result.suspension {
        Some(open) => println!("{} Run again with --approve.", open.request.reason),
        None => println!("{}", result.response.unwrap_or_default()),
    }
    Ok(())
}

#[tokio::test]
async fn killed_half_way_it_pays_again_only_for_the_calls_in_flight() -> Result<(), Box<dyn std::error::Error>> {
    use art_testkit::{ScriptedModel, ScriptedReply};
    let folder = tempfile::tempdir()?;
    let invoices = folder.path().join("invoices");
    fs::create_dir(&invoices)?;
    (1..=200).try_for_each(|cents| fs::write(invoices.join(format!("{cents}.txt")), cents.to_string()))?;
    let invoices = invoices.to_str().unwrap();
    let read = |prompt: &art_core::Prompt| ScriptedReply::text(format!(r#"{{"total_cents": {}}}"#, prompt[1].text()));
    let start = async |model: &ScriptedModel| {
        let journal = SqliteJournal::open(folder.path().join("batch.sqlite")).await?;
        Ok::<_, art_core::Error>(batch(Agent::builder(model.clone(), "any:model".parse()?), journal))
    };

    // The first model answers 100 calls and then hangs. Once ten calls hang, the run is dropped as a kill would.
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let hanging = art_core::CancelToken::new();
    let ten_hang = hanging.clone();
    let first = ScriptedModel::from_fn(move |prompt, _| {
        let number = calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        if number == 109 {
            hanging.cancel();
        }
        if number < 100 { read(prompt) } else { ScriptedReply::stall() }
    });
    let killed = start(&first).await?;
    tokio::select! {
        ended = work(&killed, invoices, false) => panic!("{ended:?}"),
        () = ten_hang.cancelled() => {}
    }
    let second = ScriptedModel::from_fn(move |prompt, _| read(prompt));
    let waiting = work(&start(&second).await?, invoices, false).await?;
    let done = work(&start(&second).await?, invoices, true).await?;

    assert_eq!(waiting.suspensions[0].request.reason, "Book 20100 cents from 200 invoices?");
    assert_eq!((first.calls().len(), second.calls().len(), done.answer()), (110, 100, Some("20100 cents are booked.")));
    Ok(())
}
