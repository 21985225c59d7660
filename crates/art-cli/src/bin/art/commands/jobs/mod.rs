//! `art jobs`

mod show;
mod submit;

use std::time::{Duration, Instant};

use art_core::{
    Error, ErrorKind,
    journal::{Decision, Journal, JournalExt, Suspension},
};
use art_queue::{Client, JobDetail, JobState};
use art_runtime::Config;
use serde_json::json;

use crate::{
    args::Global,
    exit::{Exit, Failure},
    terminal, waits,
};

const TRY_AGAIN: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// What every Redis key begins with [default: ART_QUEUE_PREFIX, else savant]
    #[arg(long, global = true, value_name = "TEXT")]
    prefix: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Queue a whole run or a single step, and print its id
    Submit(Box<submit::Args>),
    /// List jobs
    List {
        /// Only jobs that are queued, running, suspended, completed, failed or canceled
        #[arg(long, value_name = "STATE")]
        state: Option<JobState>,
        /// How many of each state to list, 500 at most
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
        /// How many of each state to skip
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Print a job's result
    Result {
        /// The job
        id: String,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Show a whole run's events as they happen, then its result
    Follow {
        /// The job
        id: String,
    },
    /// Cancel a queued, running or suspended job
    Cancel {
        /// The job
        id: String,
    },
    /// Queue a job again, and print its new id
    Retry {
        /// The job
        id: String,
    },
    /// Let a suspended run make the call that it waits on
    Approve {
        #[command(flatten)]
        answer: Answer,
        /// The value that a question or a tool of the caller waits for; plain text counts as a string
        #[arg(long = "answer", value_name = "JSON", allow_negative_numbers = true)]
        value: Option<String>,
    },
    /// Have a suspended run go on without that call
    Deny(Answer),
}

#[derive(clap::Args)]
struct Waiting {
    /// Wait for the result
    #[arg(long)]
    wait: bool,
    /// Wait for the result, for this long at most
    #[arg(long, value_name = "SECS")]
    timeout: Option<u64>,
}

impl Waiting {
    fn limit(&self) -> Option<Duration> {
        self.timeout.map(Duration::from_secs).or(self.wait.then_some(Duration::MAX))
    }
}

#[derive(clap::Args)]
struct Answer {
    /// The job
    job: String,
    /// The wait that the answer is for; needed if several are open, and refused if this one is not
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    /// Words for the model
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let mut config = global.load_config()?;
    config.queue.prefix = args.prefix.or(config.queue.prefix);
    let queue = config.queue_client()?;
    match args.command {
        Command::Submit(args) => submit::run(*args, &config, &queue, global).await,
        Command::List { state, limit, offset } => show::list(&queue, state, offset, limit, global).await,
        Command::Result { id, waiting } => result(&queue, &id, waiting.limit(), global).await,
        Command::Follow { id } => {
            let job = look_up(&queue, &id, Duration::MAX).await?;
            show::follow(&queue, &config.queue_journal()?, &id, job.and_then(|it| it.job).unwrap_or_default()).await?;
            result(&queue, &id, Some(Duration::MAX), global).await
        }
        Command::Cancel { id } => {
            if !queue.cancel_in(config.queue_journal()?, &id).await? {
                return Err(Error::new(ErrorKind::InvalidState, format!("job {id} has ended already")).into());
            }
            confirm(json!({"job_id": id, "cancel_requested": true}), global)
        }
        Command::Retry { id } => print_id(&queue.retry(&id).await?, global),
        Command::Approve { answer, value } => {
            let yes = |wait: &Suspension| match &value {
                Some(text) => waits::answer(wait, text),
                None => waits::approval(wait),
            };
            decide(&config, &queue, answer, yes, global).await
        }
        Command::Deny(answer) => decide(&config, &queue, answer, |_| Ok(Decision::deny()), global).await,
    }
}

async fn result(queue: &Client, id: &str, wait: Option<Duration>, global: &Global) -> Result<Exit, Failure> {
    let patience = wait.unwrap_or_default();
    let missing = |kind, why: &str| Err(Error::new(kind, format!("job {id} {why}")).into());
    let job = look_up(queue, id, patience).await?;
    let has_result = job.as_ref().is_some_and(|job| job.result.is_some());
    match job.and_then(|job| job.summary.state) {
        _ if has_result => {}
        None => return missing(ErrorKind::NotFound, "is unknown; it may have expired"),
        Some(state @ (JobState::Completed | JobState::Failed | JobState::Canceled)) => {
            // It may have ended while it was looked up.
            if queue.result(id).await?.is_none() {
                return missing(ErrorKind::NotFound, &format!("is {state}, and its result has expired"));
            }
        }
        Some(state) if wait.is_none() => {
            return missing(ErrorKind::InvalidState, &format!("is {state}; --wait waits for it"));
        }
        Some(_) => {}
    }
    show::result(id, &queue.wait(id, patience).await?, global)
}

/// Waits out an outage of Redis for as long as `patience`, and says so.
async fn look_up(queue: &Client, id: &str, patience: Duration) -> Result<Option<JobDetail>, Error> {
    let began = Instant::now();
    let mut has_warned = false;
    loop {
        match queue.job(id).await {
            Err(error) if error.is_transient() && began.elapsed() < patience => {
                if !has_warned {
                    has_warned = true;
                    terminal::warn(&format!("{error}; waiting for it"));
                }
                tokio::time::sleep(TRY_AGAIN).await;
            }
            found => return found,
        }
    }
}

async fn decide(
    config: &Config,
    queue: &Client,
    answer: Answer,
    decision_on: impl Fn(&Suspension) -> Result<Decision, Failure>,
    global: &Global,
) -> Result<Exit, Failure> {
    let journal = config.queue_journal()?;
    let open = open_waits(queue, &journal, &answer.job).await?;
    let wait = match waits::pick(&open, answer.id.as_deref(), &format!("job {}", answer.job)) {
        Ok(wait) => wait,
        // The queue gives a better reason. Asking it also wakes a job whose answer was stored but never queued.
        Err(refusal) if refusal.exit != Exit::Usage => {
            queue.answer(&journal, &answer.job, answer.id.as_deref().unwrap_or_default(), Decision::deny()).await?;
            return Err(refusal);
        }
        Err(refusal) => return Err(refusal),
    };
    let mut decision = decision_on(wait)?;
    decision.reason = answer.reason;
    let done = json!({"job_id": answer.job, "approved": decision.approved});
    queue.answer(&journal, &answer.job, &wait.id, decision).await?;
    confirm(done, global)
}

async fn open_waits(queue: &Client, journal: &dyn Journal, job: &str) -> Result<Vec<Suspension>, Error> {
    match queue.job(job).await?.and_then(|job| job.summary.thread_id) {
        Some(thread) if journal.summary(&thread).await?.is_some() => journal.suspensions(&thread).await,
        _ => Ok(Vec::new()),
    }
}

fn confirm(done: serde_json::Value, global: &Global) -> Result<Exit, Failure> {
    if global.json {
        terminal::print_json(&done)?;
    }
    Ok(Exit::Success)
}

fn print_id(id: &str, global: &Global) -> Result<Exit, Failure> {
    if global.json {
        terminal::print_json(&json!({"job_id": id}))?;
    } else {
        terminal::print_line(id)?;
    }
    Ok(Exit::Success)
}
