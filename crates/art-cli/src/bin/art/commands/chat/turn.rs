//! One message of a chat, with the lines that steer it and the further runs that it leads to.

use std::collections::VecDeque;

use art_agent::{Run, RunResult, RunStatus};
use art_core::{CancelToken, Message, ThreadId, TraceId};

use super::{Chat, command::Command};
use crate::{
    exit::{Exit, Failure},
    session::RunOutcome,
    terminal::{self, Line, LineEditor, live},
};

impl Chat {
    /// `None` if the person has stopped the answer.
    pub(super) async fn answer(&mut self, text: String) -> Result<Option<Exit>, Failure> {
        let thread = self.current_thread().await?;
        let mut id = TraceId::generate();
        let mut message = Message::from(text);
        let mut sent = Vec::new();
        loop {
            let mut run = self.session.run(message)?.thread(&thread).trace_id(&id);
            if let Some(schema) = &self.schema {
                run = run.output(schema.clone());
            }
            let RunOutcome { result, was_shown } = self.run_to_its_end(run, &thread, &id, &mut sent).await?;
            let exit = report(&result, was_shown)?;
            if sent.is_empty() || result.status == RunStatus::Suspended {
                return Ok(exit);
            }
            let mut unread = self.session.host.inbox(&thread).await?;
            unread.retain(|waiting| sent.contains(&waiting.id));
            let has_answered = matches!(result.status, RunStatus::Success | RunStatus::Partial);
            match unread.first() {
                // Starting a run with that message's id takes it out of the inbox. The others then steer that run.
                Some(first) if has_answered => {
                    id = first.id.clone();
                    message = first.message.clone();
                }
                _ => {
                    for waiting in unread.iter().rev() {
                        if self.session.host.withdraw(&thread, &waiting.id).await? {
                            self.give_back(&waiting.message.text());
                        }
                    }
                    return Ok(exit);
                }
            }
        }
    }

    pub(super) async fn compact(&mut self) -> Result<Option<Exit>, Failure> {
        let thread = self.current_thread().await?;
        if self.session.agent.threads().journal().summary(&thread).await?.is_none() {
            return Err(Failure::usage("there is nothing to summarise yet"));
        }
        terminal::note("Summarising…");
        let result = self.watch(self.session.compact(&thread)?, None).await?.result;
        let Some(summary) = result.answer() else { return report(&result, false) };
        terminal::note(&format!("From here on the model reads this in place of the conversation:\n{summary}"));
        Ok(Some(Exit::Success))
    }

    /// Offers to go on whenever the run reaches its turn limit.
    async fn run_to_its_end(
        &mut self,
        run: Run,
        thread: &ThreadId,
        id: &TraceId,
        sent: &mut Vec<TraceId>,
    ) -> Result<RunOutcome, Failure> {
        let mut outcome = self.watch(run, Some(Steering { thread, run: id, sent })).await?;
        let further_turns = outcome.result.iterations.max(1);
        while outcome.result.status == RunStatus::IterationLimit && self.may_go_on(outcome.result.iterations).await {
            let run = self.session.agent.resume(thread).max_iterations(outcome.result.iterations + further_turns);
            outcome = self.watch(run, Some(Steering { thread, run: id, sent })).await?;
        }
        Ok(outcome)
    }

    /// Anything but a yes or a no is the next line of the chat.
    async fn may_go_on(&mut self, turns: u32) -> bool {
        if !terminal::can_ask() {
            return false;
        }
        terminal::note(&format!("The turn limit is reached, after {turns} model turns."));
        let Line::Text(answer) = LineEditor::default().read("Go on? [Y/n] ").await else { return false };
        match answer.trim().to_lowercase().as_str() {
            "" | "y" | "yes" => return true,
            "n" | "no" => {}
            _ => self.typed.lines.push_back(answer),
        }
        false
    }

    /// Shows a run while reading the keyboard. Lines that do not steer it are kept for afterwards.
    async fn watch(&mut self, run: Run, mut steering: Option<Steering<'_>>) -> Result<RunOutcome, Failure> {
        if !live::begin(&mut self.typed.draft) {
            return self.session.drive(run, self.streams).await;
        }
        let has_stopped = CancelToken::new();
        let mut lines = VecDeque::new();
        let driving = async {
            let outcome = self.session.drive(run, self.streams).await;
            has_stopped.cancel();
            outcome
        };
        let listening = async {
            while tokio::time::timeout(live::FRAME, has_stopped.cancelled()).await.is_err() {
                lines.extend(live::refresh(&lines));
                if let Some(target) = &mut steering
                    && let Err(failure) = self.steer(target, &mut lines).await
                {
                    terminal::warn(&format!(
                        "the run cannot be steered, so your lines wait: {}",
                        failure.error.message()
                    ));
                    steering = None;
                }
            }
        };
        let (outcome, ()) = tokio::join!(driving, listening);
        let rest = live::end();
        self.typed.lines.extend(lines.into_iter().chain(rest.lines));
        self.typed.draft = rest.draft;
        outcome
    }

    /// Sends the messages among `lines`, once the run has begun. Those after a command are meant for after it.
    async fn steer(&self, target: &mut Steering<'_>, lines: &mut VecDeque<String>) -> Result<(), Failure> {
        while let Some(line) = lines.front().filter(|line| Command::parse(line).is_none()) {
            let Some(id) = self.session.host.handle(target.thread, target.run).steer(line.as_str()).await? else {
                break;
            };
            target.sent.push(id);
            live::show_sent(line);
            lines.pop_front();
        }
        Ok(())
    }

    /// Puts a line that no model has read back at the prompt.
    fn give_back(&mut self, line: &str) {
        let draft = &mut self.typed.draft;
        *draft = if draft.is_empty() { line.to_owned() } else { format!("{line} {draft}") };
    }
}

/// The run that lines are sent to, and their ids in its inbox.
struct Steering<'a> {
    thread: &'a ThreadId,
    run: &'a TraceId,
    sent: &'a mut Vec<TraceId>,
}

fn report(result: &RunResult, was_shown: bool) -> Result<Option<Exit>, Failure> {
    match result.status {
        RunStatus::Cancelled => {
            terminal::note("(stopped)");
            Ok(None)
        }
        // The person has just declined to go on.
        RunStatus::IterationLimit if terminal::can_ask() => Ok(None),
        _ => terminal::report(result, false, was_shown).map(Some),
    }
}
