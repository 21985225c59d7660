//! Reads the questions, model calls and tool outputs out of one thread's records.

use std::collections::HashMap;

use art_core::{
    Channel, Error, ErrorKind, EventKind, FinishReason, Message, Metadata, Part, Result, Role, ToolKind, ToolSet,
    Usage,
    journal::{Entry, Lane, ModelFailure, ModelReply, ModelRequest, Record},
};

use super::{
    exchange::Exchange,
    recording::{Offer, ToolUse},
};

/// A run opens with its system prompt, any history that it was given, and then its question.
pub(super) fn questions(records: &[Record]) -> Vec<Message> {
    let runs = records.split(|record| matches!(record.entry(), Entry::RunStarted(_))).skip(1);
    let question = |run: &[Record]| {
        let opening = run.iter().take_while(|it| it.lane == Lane::Main && matches!(it.entry(), Entry::Message(_)));
        opening.filter_map(Record::message).filter(|message| message.role() == Role::User).last()
    };
    runs.filter_map(question).collect()
}

/// A request that a crash or a cancellation left without an outcome is skipped.
pub(super) fn exchanges(records: &[Record]) -> Result<Vec<(Exchange, Offer)>> {
    if let Some((next, record)) = (0..).zip(records).find(|(next, record)| record.seq != *next) {
        let fault = format!("the thread is not whole: record {} stands in the place of record {next}", record.seq);
        return Err(Error::new(ErrorKind::Storage, fault));
    }
    let mut exchanges = Vec::new();
    let mut offer = Offer::default();
    let mut asked = None;
    for record in records {
        let mut outcome = None;
        match record.entry() {
            Entry::RunStarted(start) | Entry::HandedOff(start) => {
                offer.agent.clone_from(&start.name);
                asked = None;
            }
            Entry::RunResumed => asked = None,
            Entry::ToolsOffered(tools) if record.lane == Lane::Main => offer.tools = of_the_executor(tools),
            Entry::ModelRequested(request) => asked = Some(request),
            Entry::ModelReplied(reply) => outcome = Some(reply_events(reply)),
            Entry::ModelFailed(failure) => outcome = Some(failure_events(failure)),
            _ => {}
        }
        if let Some(events) = outcome
            && let Some(request) = asked.take()
        {
            exchanges.push((exchange(request, events, records), offer.clone()));
        }
    }
    Ok(exchanges)
}

/// The agent itself offers its delegates, its handoffs and the tools that its caller runs.
fn of_the_executor(tools: &ToolSet) -> ToolSet {
    tools.iter().filter(|tool| matches!(tool.kind, ToolKind::Plain | ToolKind::Durable)).cloned().collect()
}

pub(super) fn tool_uses(records: &[Record]) -> Vec<ToolUse> {
    let mut uses = Vec::new();
    let mut open = HashMap::new();
    let mut changes = HashMap::new();
    let mut spent_on_the_way: HashMap<_, Usage> = HashMap::new();
    for record in records {
        match record.entry() {
            Entry::ModelReplied(reply) => open.extend(reply.message.tool_calls().map(|call| (call.id(), call))),
            Entry::ArgumentsChanged(change) => {
                changes.insert(&change.call, change.arguments.as_str());
            }
            Entry::ChildSpent(spent) => *spent_on_the_way.entry(&spent.step.call).or_default() += &spent.usage,
            Entry::FunctionSpent(spent) => *spent_on_the_way.entry(&spent.call).or_default() += &spent.usage,
            Entry::ToolFinished(end) => {
                let Some(call) = open.remove(end.call.id()) else { continue };
                let admitted = call.clone().with_arguments(changes.remove(call.id()).unwrap_or(call.arguments()));
                let mut usage = end.usage.clone();
                if let Some(spent) = spent_on_the_way.remove(call.id()) {
                    usage += &spent;
                }
                uses.push(ToolUse { call: call.clone(), admitted, output: end.output.clone(), usage });
            }
            _ => {}
        }
    }
    uses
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
