//! Reads the model calls and tool outputs out of a journal's records.

use std::collections::HashMap;

use art_core::{
    CallId, Channel, Error, ErrorKind, EventKind, FinishReason, Metadata, Part, Result, ToolSet,
    journal::{Entry, Lane, ModelFailure, ModelReply, ModelRequest, Record, ToolEnd},
};

use super::exchange::Exchange;

#[derive(Default)]
pub(super) struct Recording {
    pub(super) exchanges: Vec<Exchange>,
    /// For each exchange of a thread, what the executor offered in its run. A plan's step may see only some of that.
    pub(super) offers: Vec<ToolSet>,
    pub(super) outputs: HashMap<CallId, ToolEnd>,
}

impl Recording {
    /// A request that a crash or a cancellation left without an outcome is skipped.
    pub(super) fn of_thread(records: &[Record]) -> Result<Self> {
        if let Some((next, record)) = (0..).zip(records).find(|(next, record)| record.seq != *next) {
            let fault = format!("the thread is not whole: record {} stands in the place of record {next}", record.seq);
            return Err(Error::new(ErrorKind::Storage, fault));
        }
        let (mut recording, mut offer, mut asked) = (Self::default(), ToolSet::default(), None);
        for record in records {
            let events = match record.entry() {
                Entry::ModelReplied(reply) => reply_events(reply),
                Entry::ModelFailed(failure) => failure_events(failure),
                other => {
                    match other {
                        Entry::ToolsOffered(tools) if record.lane == Lane::Main => offer = tools.clone(),
                        Entry::ModelRequested(request) => asked = Some(request),
                        Entry::ToolFinished(end) => drop(recording.outputs.insert(end.call.id().clone(), end.clone())),
                        _ => {}
                    }
                    continue;
                }
            };
            if let Some(request) = asked.take() {
                recording.exchanges.push(exchange(request, events, records));
                recording.offers.push(offer.clone());
            }
        }
        Ok(recording)
    }
}

fn exchange(request: &ModelRequest, mut events: Vec<EventKind>, records: &[Record]) -> Exchange {
    let tools = match request.tools.and_then(|seq| records.get(usize::try_from(seq).ok()?)).map(Record::entry) {
        Some(Entry::ToolsOffered(tools)) => tools.clone(),
        _ => ToolSet::default(),
    };
    events.push(EventKind::End);
    Exchange { prompt: request.prompt.resolve(records), tools, outcome: Ok(events) }
}

fn reply_events(reply: &ModelReply) -> Vec<EventKind> {
    let parts = reply.message.parts().iter().cloned().flat_map(|part| match part {
        Part::Text(it) => vec![EventKind::text(it.text), EventKind::part_end(Channel::Response, it.opaque)],
        Part::Reasoning(it) => vec![EventKind::thinking(it.text), EventKind::part_end(Channel::Thinking, it.opaque)],
        Part::ToolCall(call) => vec![call.into()],
        Part::Opaque(opaque) => vec![opaque.into()],
        _ => Vec::new(),
    });
    parts.chain([reply.metadata.clone().into()]).collect()
}

/// A reply of reasoning alone was complete: it was the agent that judged it a failure, and it will again.
fn failure_events(failure: &ModelFailure) -> Vec<EventKind> {
    let metadata = Metadata::new().with_usage(failure.usage.clone());
    if failure.thinking.is_empty() {
        return vec![metadata.into(), EventKind::Error(failure.error.clone())];
    }
    let finish = match failure.error.kind() {
        ErrorKind::TokenLimit => FinishReason::Length,
        ErrorKind::ContentFilter => FinishReason::ContentFilter,
        ErrorKind::Refusal => FinishReason::Refusal,
        _ => FinishReason::Stop,
    };
    let block = |text| [EventKind::thinking(text), EventKind::part_end(Channel::Thinking, None)];
    failure.thinking.iter().flat_map(block).chain([metadata.with_finish(finish).into()]).collect()
}
