//! `art doctor`

mod probe;
mod providers;

use serde::Serialize;

use crate::{
    args::{Connection, Global},
    connect::{self, connect},
    exit::{Exit, Failure},
    terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connection: Connection,
}

/// One line of the report.
#[derive(Serialize)]
struct Finding {
    name: String,
    ok: bool,
    detail: String,
}

impl Finding {
    fn new(name: &str, outcome: Result<String, String>) -> Self {
        Self { name: name.to_owned(), ok: outcome.is_ok(), detail: outcome.unwrap_or_else(|why| why) }
    }
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let config = global.load_config()?;
    if args.connection.model.is_none() {
        providers::report(&connect::runtime(config)?, global.json).await?;
        return Ok(Exit::Success);
    }
    // The report is about this model, so no other may answer for it.
    let (runtime, model) = connect(config, &args.connection)?;
    let mut alone = runtime.config().clone();
    alone.fallback.clear();
    probe::report(&connect::runtime(alone)?, model, global.json).await
}

fn print_findings(findings: &[Finding]) -> Result<(), Failure> {
    let width = findings.iter().map(|finding| finding.name.len()).max().unwrap_or(0);
    for Finding { name, ok, detail } in findings {
        terminal::print_line(&format!("{}  {name:width$}  {detail}", if *ok { "ok" } else { "no" }))?;
    }
    Ok(())
}
