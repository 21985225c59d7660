//! What the mock and the clients agree on: the workloads, their texts, and how a client is measured.

pub mod durable;
mod measure;
mod servers;
pub mod text;
pub mod tools;

use anyhow::{Context, Result};
pub use measure::{Client, Figures, Setup, measure};

/// The model that every client names.
pub const MODEL: &str = "gpt-4o-mini";
/// The key that every client sends.
pub const KEY: &str = "benchmark-key";
/// The path under which the mock gives a short Chat Completions stream, whatever its workload.
pub const WARM_UP_PATH: &str = "/warm-up";
/// The length of that stream.
pub const WARM_UP_TOKENS: usize = 20;
/// The length of a whole reply, and of the answer that ends a tool loop.
pub const ANSWER_TOKENS: usize = 40;

/// The form of the mock's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Chat,
    /// With the random `obfuscation` field that OpenAI adds to each chunk.
    ChatObfuscated,
    /// With another `id` on each chunk, which keeps every chunk off ART's fast path.
    ChatIrregular,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// What a client does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Streams in turn, sent as fast as they are read.
    Decode { streams: usize, tokens: usize },
    /// Whole replies in turn.
    Call { calls: usize },
    /// Streamed tool loops in turn. A step is a model call; all but the last ask for a tool.
    Loop { runs: usize, steps: usize },
    /// Streams at once, with a pause before each token.
    Fanout { streams: usize, tokens: usize },
    /// Leases of an adapter, without calls.
    Lease { tasks: usize, slots: usize, leases: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub name: &'static str,
    pub wire: Wire,
    pub task: Task,
    /// Whether the peers run it too.
    pub is_compared: bool,
}

const SHORT_DECODE: Task = Task::Decode { streams: 50, tokens: 2000 };

pub const WORKLOADS: &[Workload] = &[
    compared("decode", Wire::Chat, Task::Decode { streams: 200, tokens: 2000 }),
    compared("call", Wire::Chat, Task::Call { calls: 5000 }),
    compared("loop50", Wire::Chat, Task::Loop { runs: 20, steps: 50 }),
    compared("loop500", Wire::Chat, Task::Loop { runs: 1, steps: 500 }),
    compared("fanout", Wire::Chat, Task::Fanout { streams: 2000, tokens: 100 }),
    compared("decode_obfuscated", Wire::ChatObfuscated, SHORT_DECODE),
    compared("decode_irregular", Wire::ChatIrregular, SHORT_DECODE),
    alone("wire_chat", Wire::Chat, SHORT_DECODE),
    alone("wire_responses", Wire::Responses, SHORT_DECODE),
    alone("wire_anthropic", Wire::Anthropic, SHORT_DECODE),
    alone("wire_gemini", Wire::Gemini, SHORT_DECODE),
    alone("wire_ollama", Wire::Ollama, SHORT_DECODE),
    alone("sqlite", Wire::Chat, Task::Loop { runs: 10, steps: 50 }),
    alone("streams_1000", Wire::Chat, Task::Fanout { streams: 1000, tokens: 10 }),
    alone("streams_10000", Wire::Chat, Task::Fanout { streams: 10_000, tokens: 10 }),
    alone("soak", Wire::Chat, Task::Decode { streams: 100_000, tokens: 5 }),
    alone("leases", Wire::Chat, Task::Lease { tasks: 64, slots: 5, leases: 640_000 }),
];

const fn compared(name: &'static str, wire: Wire, task: Task) -> Workload {
    Workload { name, wire, task, is_compared: true }
}

const fn alone(name: &'static str, wire: Wire, task: Task) -> Workload {
    Workload { name, wire, task, is_compared: false }
}

impl Workload {
    pub fn named(name: &str) -> Result<Self> {
        WORKLOADS.iter().find(|it| it.name == name).copied().with_context(|| {
            let names: Vec<_> = WORKLOADS.iter().map(|it| it.name).collect();
            format!("there is no workload `{name}`; choose from {}", names.join(", "))
        })
    }
}

impl Task {
    /// How many tokens, calls, steps or leases it has in all.
    pub fn units(self) -> usize {
        match self {
            Self::Decode { streams, tokens } | Self::Fanout { streams, tokens } => streams * tokens,
            Self::Call { calls } => calls,
            Self::Loop { runs, steps } => runs * steps,
            Self::Lease { leases, .. } => leases,
        }
    }
}

/// Lets this process open as many files as the system allows it.
pub fn raise_file_limit() -> Result<()> {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let (_, most) = getrlimit(RLIMIT_NOFILE)?;
    Ok(setrlimit(RLIMIT_NOFILE, most, most)?)
}
