//! Stores a run's end, and leaves its thread.

use art_core::{
    Error, Message, Result, Role,
    journal::{AgentState, Entry, Lane, RunEnd, RunStatus, Substitute},
};
use tracing::Span;

use super::{Activity, Driver, steps::close_children};
use crate::{
    RunEvent, RunResult, StateSaving, Verdict,
    decide::{Entries, is_outage},
    hook::blocked,
    spans,
    threads::deadlines,
};

const WITHHELD: &str = "(This answer was withheld.)";

impl Driver {
    /// The last of `entries` ends the run.
    pub(super) async fn end_run(&mut self, mut entries: Entries) -> Result<()> {
        let Some((lane, Entry::RunEnded(mut end))) = entries.pop() else { return Ok(()) };
        if !self.hooks.is_empty() {
            self.review_end(&mut end, &mut entries).await?;
        }
        // The children of a halted run stay open, so that resuming it continues them.
        if !(self.was_halted && end.status == RunStatus::Error) {
            close_children(&self.log.threads, self.log.run()?.functions.open_children(None)).await?;
        }
        let answer = if has_answer(&end) { end.response.clone() } else { None };
        let takes_text_back = end.changed_by_hook && !self.hooks.hold_text();
        entries.push((lane, Entry::RunEnded(end)));
        entries.extend(self.log.machine.tidy());
        self.write(entries).await?;
        if self.is_turn_open && takes_text_back {
            self.outbox.push_back(RunEvent::TextReset);
        }
        if self.is_turn_open && (takes_text_back || self.hooks.hold_text()) {
            self.outbox.extend(answer.map(RunEvent::Text));
        }
        Ok(())
    }

    /// Lets the hooks change `end`. `before` is what is stored with it.
    async fn review_end(&mut self, end: &mut RunEnd, before: &mut Entries) -> Result<()> {
        let in_history = match self.hooks.after_run(end, &self.context).await? {
            _ if !has_answer(end) => return Ok(()),
            Verdict::Pass => return Ok(()),
            Verdict::Change(answer) => end.response.insert(answer).clone(),
            Verdict::Block(reason) => {
                let usage = std::mem::take(&mut end.usage);
                *end = RunEnd::new(RunStatus::Error);
                end.usage = usage;
                end.error = Some(blocked("the answer", &reason));
                WITHHELD.to_owned()
            }
        };
        end.changed_by_hook = true;
        let message = Message::assistant(in_history);
        if let Some((_, Entry::Message(saved))) = before.last_mut() {
            saved.message = message;
            return Ok(());
        }
        let last = self.log.machine.thread.main.items().last();
        let reply = last.filter(|it| it.message.role() == Role::Assistant && it.message.tool_calls().next().is_none());
        if let Some(reply) = reply {
            before.push((Lane::Main, Entry::Substituted(Substitute::new(message, Some(reply.original)))));
        }
        Ok(())
    }

    /// Leaves the thread, and sends the run's last event. `failure` is one that could not be stored, so the run stays
    /// open in the journal and can be resumed.
    pub(super) async fn finish(&mut self, failure: Option<Error>) {
        self.activity = Activity::Finished;
        self.close_turn();
        let failure = failure.or(self.leave_thread().await.err());
        if let Some(claim) = self.claim.take() {
            claim.release().await;
        }
        let machine = std::mem::take(&mut self.log.machine);
        if let (Some(child), Some(run)) = (&self.child, &machine.thread.run) {
            child.report(run.spent.clone(), failure.is_some() || self.was_halted || is_outage(&machine.thread));
        }
        let result = RunResult::of(self.log.thread_id.clone(), machine, failure);
        spans::record_result(&std::mem::replace(&mut self.span, Span::none()), &result);
        self.outbox.push_back(RunEvent::Finished(Box::new(result)));
    }

    async fn leave_thread(&mut self) -> Result<()> {
        let saved = self.write_with_state(Entries::new()).await;
        self.log.threads.get(&self.log.thread_id).forget_edits();
        saved?;
        if self.child.is_none() {
            Box::pin(self.log.snapshot_after_long_run()).await;
        }
        let run = self.log.run()?;
        let home = self.chain.first.threads();
        if run.is_over() && run.stored.has_own_access {
            self.chain.first.parts.remembered_models.forget(&self.log.thread_id);
        }
        if run.is_suspended && self.child.is_none() {
            self.log.keep_in(home).await?;
            deadlines::watch(home.get(&self.log.thread_id), &run.trace_id, &run.waits);
        }
        Ok(())
    }

    /// Stores `entries` together with what tools have edited of the thread's state, so that a crash loses neither.
    pub(super) async fn write_with_state(&mut self, mut entries: Entries) -> Result<()> {
        let edited = self.state_to_save();
        entries.extend(edited.clone().map(|state| (Lane::Main, Entry::StateSet(state))));
        self.write(entries).await?;
        if let Some(state) = edited {
            self.log.threads.get(&self.log.thread_id).mark_saved(state);
        }
        Ok(())
    }

    pub(super) fn state_to_save(&self) -> Option<AgentState> {
        let saves = [&self.agent, &self.chain.first].iter().any(|it| it.parts.state_saving == StateSaving::Implicit);
        if saves { self.log.threads.get(&self.log.thread_id).edited_state() } else { None }
    }
}

fn has_answer(end: &RunEnd) -> bool {
    matches!(end.status, RunStatus::Success | RunStatus::Partial) && end.response.is_some()
}
