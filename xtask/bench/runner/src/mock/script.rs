//! Which reply a request gets, and what the request must hold.

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use tokio::sync::Barrier;
use workload::{
    ANSWER_TOKENS, Task, WARM_UP_PATH, WARM_UP_TOKENS, Wire, Workload, text,
    tools::{self, Arguments, RESULT_MARK},
};

use super::{chat, wires::Events};

const HEADERS: &str = "HTTP/1.1 200 OK\r\ndate: Mon, 05 Jan 2026 10:00:00 GMT\r\ncache-control: no-cache\r\n\
                       x-request-id: req_5f1c0e7a9b3d4c62a8e41d07b96f2c35\r\n";

pub enum Reply<'a> {
    AtOnce(&'a [u8]),
    /// The tokens begin when every stream of the workload is open.
    Paced {
        start: &'a [u8],
        tokens: &'a [Vec<u8>],
        end: &'a [u8],
        all_open: &'a Barrier,
    },
}

pub struct Script {
    warm_up: Vec<u8>,
    plan: Plan,
}

enum Plan {
    Same(Exchange),
    /// By the number of tool results in the request.
    Steps(Vec<Exchange>),
    Paced(Chunks, Barrier),
}

struct Exchange {
    /// Texts that the request must have, as JSON writes them.
    needs: Vec<String>,
    reply: Vec<u8>,
}

/// A streamed response, with one HTTP chunk for each event.
struct Chunks {
    start: Vec<u8>,
    tokens: Vec<Vec<u8>>,
    end: Vec<u8>,
}

impl Script {
    pub fn new(Workload { wire, task, .. }: Workload) -> Self {
        let warm_up = Chunks::new(Events::text(Wire::Chat, WARM_UP_TOKENS)).joined();
        let plan = match task {
            Task::Decode { tokens, .. } => {
                Plan::Same(Exchange::new([text::QUESTION.into()], Chunks::new(Events::text(wire, tokens)).joined()))
            }
            Task::Call { .. } | Task::Lease { .. } => {
                let body = chat::whole(ANSWER_TOKENS);
                let length = body.len();
                let reply =
                    format!("{HEADERS}content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}");
                Plan::Same(Exchange::new(text::conversation().into_iter().map(|(_, text)| text), reply.into()))
            }
            Task::Loop { steps, .. } => Plan::Steps((0..steps).map(|step| Exchange::step(step, steps)).collect()),
            Task::Fanout { streams, tokens } => {
                Plan::Paced(Chunks::new(Events::text(wire, tokens)), Barrier::new(streams))
            }
        };
        Self { warm_up, plan }
    }

    pub fn reply(&self, head: &[u8], body: &[u8]) -> Result<Reply<'_>> {
        if head.strip_prefix(b"POST ").is_some_and(|path| path.starts_with(WARM_UP_PATH.as_bytes())) {
            return Ok(Reply::AtOnce(&self.warm_up));
        }
        let exchange = match &self.plan {
            Plan::Same(exchange) => exchange,
            Plan::Steps(steps) => {
                steps.get(memmem::find_iter(body, RESULT_MARK).count()).context("too many results")?
            }
            Plan::Paced(Chunks { start, tokens, end }, all_open) => {
                return Ok(Reply::Paced { start, tokens, end, all_open });
            }
        };
        for text in &exchange.needs {
            ensure!(memmem::find(body, text.as_bytes()).is_some(), "it lacks `{text:.80}`");
        }
        Ok(Reply::AtOnce(&exchange.reply))
    }
}

impl Exchange {
    fn new(needs: impl IntoIterator<Item = String>, reply: Vec<u8>) -> Self {
        let escaped = |text: String| {
            let json = super::wires::quoted(&text);
            json[1..json.len() - 1].to_owned()
        };
        Self { needs: needs.into_iter().map(escaped).collect(), reply }
    }

    fn step(step: usize, steps: usize) -> Self {
        let events = if step + 1 < steps { chat::tool_call(step) } else { Events::text(Wire::Chat, ANSWER_TOKENS) };
        let last_result = step.checked_sub(1).map(|last| Arguments::of_step(last).run());
        let needs = [text::SYSTEM.into(), tools::DESCRIPTION.into()].into_iter().chain(last_result);
        Self::new(needs, Chunks::new(events).joined())
    }
}

impl Chunks {
    fn new(Events { content_type, start, tokens, end }: Events) -> Self {
        let chunk = |event: &String| format!("{:x}\r\n{event}\r\n", event.len()).into_bytes();
        let head = format!("{HEADERS}content-type: {content_type}\r\ntransfer-encoding: chunked\r\n\r\n");
        Self {
            start: head.bytes().chain(start.iter().flat_map(chunk)).collect(),
            tokens: tokens.iter().map(chunk).collect(),
            end: end.iter().flat_map(chunk).chain(*b"0\r\n\r\n").collect(),
        }
    }

    fn joined(self) -> Vec<u8> {
        [self.start, self.tokens.concat(), self.end].concat()
    }
}
