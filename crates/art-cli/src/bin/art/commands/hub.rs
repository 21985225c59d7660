//! `art hub`

use std::{net::SocketAddr, time::Duration};

use art_core::journal::{Journal, Timestamp};
use art_hub::{Access, Hub};
use serde_json::json;

use crate::{
    args::Global,
    connect,
    exit::{Exit, Failure},
    interrupt::Interrupt,
    terminal,
};

const COUNT_EVERY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen; anything but loopback needs a token in ART_HUB_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7878")]
    listen: SocketAddr,
    /// A host name to answer to besides localhost; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let config = global.load_config()?;
    let mut access = Access::new();
    for name in args.allow_host {
        access = access.with_host(name);
    }
    match connect::token(&config, "ART_HUB_TOKEN")? {
        Some(token) => access = access.with_token(token),
        None if !args.listen.ip().to_canonical().is_loopback() => {
            let why = format!("other machines can reach {}, so it needs a token; set ART_HUB_TOKEN", args.listen);
            return Err(Failure::usage(why));
        }
        None => {}
    }
    let queue = config.queue_client()?;
    let workers_journal = config.queue_journal()?;
    let name = if config.store.is_some() { "postgres" } else { "local" };
    let hub = Hub::new().with_journal(name, connect::runtime(config)?.store().await?);
    tokio::spawn(keep_totals_current(workers_journal.clone()));
    let server = hub.with_queue(queue).with_queue_journal("redis", workers_journal).bind(args.listen, access).await?;

    let interrupt = Interrupt::listen();
    let url = format!("http://{}", server.address());
    if global.json {
        terminal::print_json(&json!({"url": url}))?;
    } else {
        terminal::note(&format!("The hub is at {url} (Ctrl-C stops it)"));
    }
    server.serve(&interrupt.token).await?;
    Ok(Exit::Success)
}

/// Counts the workers' threads regularly, since one that expires before it is counted is missing from the totals.
async fn keep_totals_current(journal: impl Journal) {
    loop {
        tokio::time::sleep(COUNT_EVERY).await;
        // The pages say so when the store cannot be read.
        drop(journal.totals(Timestamp::now()).await);
    }
}
