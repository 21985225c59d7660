//! `art resume`

use art_agent::{Decision, Threads};
use art_core::{Approval, Error, ErrorKind, journal::Suspension};
use art_runtime::{Recipe, Runtime};

use crate::{
    args::{Global, Limits},
    connect,
    exit::{Exit, Failure},
    family,
    session::Session,
    terminal::{self, ValueReply},
    waits,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The thread whose last run goes on, with the agent, model, tools and directory that it had
    thread: String,
    /// Let the suspended call run
    #[arg(long, group = "decision")]
    approve: bool,
    /// Refuse the suspended call
    #[arg(long, group = "decision")]
    deny: bool,
    /// The value that a question or a tool of the caller waits for; plain text counts as a string
    #[arg(long, value_name = "JSON", group = "decision", allow_negative_numbers = true)]
    answer: Option<String>,
    /// The wait that the answer is for; needed if several are open, and refused if this one is not
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    /// Words for the model, with any answer
    #[arg(long, value_name = "TEXT", requires = "decision")]
    reason: Option<String>,
    /// Approve every open approval, and every further tool call
    #[arg(short, long)]
    yes: bool,
    /// The provider's address, if the run was given one with a query or a password, which are not stored
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    limits: Limits,
}

struct Answer<'a> {
    wait: &'a Suspension,
    decision: Decision,
    /// Whether the person said "always".
    is_always: bool,
}

impl<'a> Answer<'a> {
    fn once(wait: &'a Suspension, decision: Decision) -> Self {
        Self { wait, decision, is_always: false }
    }
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let threads = Threads::new(Runtime::new(global.load_config()?)?.store().await?);
    let thread = threads.get(family::current_version(&threads, &args.thread).await?);
    let refuse = |why: &str| Error::new(ErrorKind::InvalidState, format!("thread {} {why}", args.thread));
    let start = thread.last_run().await?.ok_or_else(|| refuse("has had no run"))?;
    if let Some(top) = family::topmost_ancestor(&**threads.journal(), thread.id()).await? {
        return Err(refuse(&format!("is a child's; resume and answer it through thread {top}")).into());
    }
    let mut recipe =
        Recipe::of(&start).ok_or_else(|| refuse("was run by another program, whose tools `art` does not have"))?;
    recipe.approves_all |= args.yes;

    let open = thread.suspensions().await?;
    let answers = answers(&args, &open, global).await?;
    let (config, model) = recipe.restore(&start, global.config.as_deref(), args.base_url.as_deref())?;
    let session = Session::open(&connect::runtime(config)?, model.clone(), |settings| settings, recipe).await?;
    let mut run = args.limits.override_stored(session.agent.resume(thread.id()));
    if args.base_url.is_some() {
        run = run.model(model);
    }
    for Answer { wait, decision, is_always } in answers {
        if is_always {
            session.allow_always(wait.child.as_ref().unwrap_or(thread.id()), &wait.request).await;
        }
        run = run.decision(&wait.id, decision);
    }
    let streams = terminal::streams(global.json) && start.settings.get("output_schema").is_none();
    let outcome = session.drive(run, streams).await;
    super::run::finish(session, outcome, global).await
}

/// A wait without an answer stays open.
async fn answers<'a>(args: &Args, open: &'a [Suspension], global: &Global) -> Result<Vec<Answer<'a>>, Failure> {
    let has_decision = args.approve || args.deny || args.answer.is_some();
    let named = if has_decision || args.id.is_some() {
        Some(waits::pick(open, args.id.as_deref(), &format!("thread {}", args.thread))?)
    } else {
        None
    };
    let mut answers = Vec::new();
    if has_decision && let Some(wait) = named {
        answers.push(Answer::once(wait, decision_of_flags(args, wait)?));
    }
    if args.yes {
        let is_decided = |wait: &Suspension| has_decision && Some(wait) == named;
        let approvals = open.iter().filter(|wait| waits::is_yes_or_no(wait) && !is_decided(wait));
        answers.extend(approvals.map(|wait| Answer::once(wait, Decision::approve())));
    } else if !has_decision && !global.json && terminal::can_ask() {
        return Ok(ask_in_turn(named.map_or(open, std::slice::from_ref)).await);
    }
    Ok(answers)
}

fn decision_of_flags(args: &Args, wait: &Suspension) -> Result<Decision, Failure> {
    let mut decision = match &args.answer {
        Some(text) => waits::answer(wait, text)?,
        None if args.deny => Decision::deny(),
        None => waits::approval(wait)?,
    };
    decision.reason.clone_from(&args.reason);
    Ok(decision)
}

/// Ctrl-C leaves every wait open, also those that were answered before it.
async fn ask_in_turn(open: &[Suspension]) -> Vec<Answer<'_>> {
    let mut answers = Vec::new();
    for wait in open {
        if waits::needs_value(wait) {
            match terminal::ask_for_value(wait).await {
                ValueReply::Given(decision) => answers.push(Answer::once(wait, decision)),
                ValueReply::LeftOpen => {}
                ValueReply::Interrupted => return Vec::new(),
            }
        } else if waits::is_yes_or_no(wait) {
            let Some(approval) = terminal::ask_about(&terminal::request_of(wait)).await else { return Vec::new() };
            let is_always = approval == Approval::AllowForSession;
            let decision = match approval {
                Approval::AllowOnce | Approval::AllowForSession => Decision::approve(),
                Approval::Deny(Some(reason)) => Decision::deny().with_reason(reason),
                Approval::Deny(None) => Decision::deny(),
                _ => continue,
            };
            answers.push(Answer { wait, decision, is_always });
        }
    }
    answers
}
