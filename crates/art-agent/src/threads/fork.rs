//! New threads that begin with another's history.

use art_core::{
    Error, ErrorKind, Message, Result, ThreadId, ToolOutput, TraceId,
    journal::{Entry, Fork, Journal, Lane, Record, RunStatus, ThreadConfig},
};

use super::Thread;
use crate::{decide::Entries, kinds::Machine, state::ThreadState};

impl Thread {
    /// Copies it to the thread `new`, up to and with the record `at`, or whole. The original does not change.
    ///
    /// No call, step or wait may be open at that point; the error names the nearest points where none is. If the point
    /// lies inside a run, the copy has that run as cancelled, so that it can be resumed, perhaps with another model.
    pub async fn fork(&self, new: impl Into<ThreadId>, at: Option<u64>) -> Result<Self> {
        let records = self.records().await?;
        let length = match at {
            Some(seq) => self.index_of(seq, &records)? + 1,
            None => records.len(),
        };
        self.copy(new.into(), &records, length).await
    }

    /// [Forks](Self::fork) it just before the run that the record `seq` belongs to. To edit a message, fork before it
    /// and send the new text to the copy.
    pub async fn fork_before(&self, new: impl Into<ThreadId>, seq: u64) -> Result<Self> {
        let records = self.records().await?;
        let until = &records[..=self.index_of(seq, &records)?];
        let Some(start) = until.iter().rposition(|record| matches!(record.entry(), Entry::RunStarted(_))) else {
            return Err(invalid(format!("record {seq} of thread {} belongs to no run", self.id)));
        };
        self.copy(new.into(), &records, start).await
    }

    /// The child thread on which the inbox message `id` is answered while this thread's run is suspended. It begins
    /// with the conversation as it stands, in which each open call is said to be waiting.
    #[doc(hidden)]
    pub async fn aside(&self, id: &TraceId) -> Result<Self> {
        let side = self.threads.get(self.id.aside(id));
        if self.threads.journal.summary(&side.id).await?.is_some() {
            return Ok(side);
        }
        let state = Machine::fold(&self.records().await?)?.thread;
        let mut fork = Fork::new(self.id.clone(), state.next_seq);
        fork.is_aside = true;
        fork.agents = state.handed_on_by.iter().chain(&state.holder).cloned().collect();
        let mut entries = vec![Entry::Forked(fork)];
        if state.config != ThreadConfig::default() {
            entries.push(Entry::ConfigSet(state.config.clone()));
        }
        entries.extend(conversation_so_far(&state).into_iter().map(Entry::from));
        let records: Vec<_> = (0..).zip(entries).map(|(seq, entry)| Record::new(seq, entry)).collect();
        self.threads.append(&side.id, &records).await?;
        Ok(side)
    }

    fn index_of(&self, seq: u64, records: &[Record]) -> Result<usize> {
        let index = usize::try_from(seq).ok().filter(|&index| index < records.len());
        let last = records.len() - 1;
        index.ok_or_else(|| invalid(format!("thread {} has no record {seq}; its last is {last}", self.id)))
    }

    async fn copy(&self, new: ThreadId, records: &[Record], length: usize) -> Result<Self> {
        if new.as_str().trim().is_empty() {
            return Err(Error::new(ErrorKind::InvalidConfig, "a thread id cannot be empty"));
        }
        let machine = Machine::fold(&records[..length])?;
        if !is_settled(&machine.thread, records.get(length)) {
            return Err(self.unsettled(records, length)?);
        }
        let run = machine.thread.run.as_ref();
        let mut closing = Entries::new();
        if let Some(open) = run.filter(|run| run.end.is_none()) {
            closing = open.stopped(RunStatus::Cancelled, "the thread was forked here".into());
        }
        closing.extend(machine.tidy());

        let mut copy = records[..length].to_vec();
        for (lane, entry) in closing {
            let mut record = Record::new(copy.len() as u64, entry);
            record.lane = lane;
            record.trace_id = run.map(|run| run.trace_id.clone());
            copy.push(record);
        }
        copy.push(Record::new(copy.len() as u64, Entry::Forked(Fork::new(self.id.clone(), length as u64))));
        match self.threads.append(&new, &copy).await {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(Error::new(ErrorKind::Conflict, format!("there is a thread {new} already; choose another id")))
            }
            stored => stored.map(|()| self.threads.get(new)),
        }
    }

    fn unsettled(&self, records: &[Record], length: usize) -> Result<Error> {
        let mut machine = Machine::default();
        let mut before = None;
        let mut after = None;
        for (index, record) in records.iter().enumerate() {
            machine.apply(record)?;
            if !is_settled(&machine.thread, records.get(index + 1)) {
                continue;
            }
            if index >= length {
                after = Some(record.seq);
                break;
            }
            before = Some(record.seq);
        }
        let advice = match (before, after) {
            (Some(before), Some(after)) => format!("the nearest settled points are {before} and {after}"),
            (Some(only), None) | (None, Some(only)) => format!("the nearest settled point is {only}"),
            (None, None) => "it has no settled point".to_owned(),
        };
        let at = length.saturating_sub(1);
        let message = format!(
            "thread {} cannot be forked at record {at}, where a call is open or a run is only beginning; {advice}",
            self.id
        );
        Ok(Error::new(ErrorKind::InvalidState, message))
    }
}

/// Whether two threads could go on from here without sharing a call, a child or a wait.
fn is_settled(thread: &ThreadState, next: Option<&Record>) -> bool {
    let Some(run) = &thread.run else { return true };
    let awaits_question =
        run.is_before_first_call() && next.is_some_and(|next| matches!(next.entry(), Entry::Message(_)));
    let is_amid_steps = run.stored.call.is_some() && run.functions.were_used && !run.is_over();
    thread.open_calls().next().is_none() && !awaits_question && !is_amid_steps
}

fn conversation_so_far(state: &ThreadState) -> Vec<Message> {
    let waiting = ToolOutput::text("This call still waits for an answer. It goes on by itself; do not make it again.");
    let mut messages: Vec<_> = state.main.items().iter().map(|item| item.message.clone()).collect();
    for (_, open) in state.open_calls().filter(|(lane, _)| **lane == Lane::Main) {
        messages.push(Message::tool(waiting.to_result(open.call.reference())));
    }
    for aside in state.inbox.untold.iter().filter(|aside| !aside.question.trim().is_empty()) {
        messages.push(Message::user(aside.question.clone()));
        messages.extend(aside.answer.clone().map(Message::assistant));
    }
    messages
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}
