//! Long conversations with a strict provider that has a small window, and fails at random in every way that it can.

use std::sync::{Arc, Mutex};

use art_agent::{Agent, RunError, RunResult, RunStatus};
use art_core::{
    CallOptions, Error, ErrorKind, EventStream, FinishReason, Media, Message, Part, Prompt, ReasoningEngine, Result,
    Role, Usage, async_trait,
};
use art_manager::{Engine, Manager};
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use fastrand::Rng;
use serde_json::json;

use crate::{calculator, provider};

const WINDOW_TOKENS: usize = 1_500;
const SEEDS: u64 = 4;
const TURNS: usize = 50;

struct Weather {
    rng: Rng,
    is_stormy: bool,
    /// The last prompt that was not a summariser's.
    last_prompt: String,
}

/// Decides what the strict provider will answer, and then calls it through the real adapter.
struct Moody {
    engine: Engine,
    server: StrictProvider,
    weather: Mutex<Weather>,
}

fn damaged_picture() -> Part {
    Part::Image(Media::from_bytes("image/png", b"half a download"))
}

fn facts(text: &str) -> Vec<&str> {
    let mut facts: Vec<_> =
        text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| it.starts_with("F0")).collect();
    facts.sort_unstable();
    facts.dedup();
    facts
}

impl Weather {
    fn reply(&mut self, prompt: &Prompt) -> ScriptedReply {
        let text = prompt.iter().map(Message::text).collect::<Vec<_>>().join("\n");
        let is_summary = prompt[0].role() == Role::System && prompt[0].text().contains("summary");
        if text.len() > 4 * WINDOW_TOKENS {
            return Error::new(ErrorKind::ContextOverflow, "the prompt is too long").into();
        }
        if text.contains("poison") || prompt.iter().any(|message| message.parts().contains(&damaged_picture())) {
            return Error::new(ErrorKind::InvalidRequest, "this content is refused").into();
        }
        let reply = match (if self.is_stormy { self.rng.u8(..16) } else { u8::MAX }, is_summary) {
            (0 | 1, _) => return Error::new(ErrorKind::Overloaded, "an outage").into(),
            (2, _) => ScriptedReply::text("The first ha").then_cut(),
            (3, _) | (4, true) => ScriptedReply::text("The first ha").with_finish(FinishReason::Length),
            (5, _) | (6, true) => ScriptedReply::text(""),
            (7..=10, false) => ScriptedReply::tool_call("calculator", json!({"expression": "6 * 7"})),
            (_, true) => ScriptedReply::text(format!("Kept: {}", facts(&text).join(" "))),
            (_, false) => ScriptedReply::text(format!("{} END", "answer ".repeat(self.rng.usize(..60)))),
        };
        let usage = Usage::new(text.len() as u64 / 4, 10);
        if !is_summary {
            self.last_prompt = text;
        }
        reply.with_usage(usage)
    }
}

#[async_trait]
impl ReasoningEngine for Moody {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        self.server.push(self.weather.lock().unwrap().reply(prompt));
        self.engine.call(prompt, options).await
    }
}

struct Conversation {
    agent: Agent,
    moody: Arc<Moody>,
    case: String,
    /// The facts of the turns that were answered.
    told: Vec<String>,
}

impl Conversation {
    async fn start(wire: Wire, seed: u64) -> Self {
        let server = StrictProvider::start(wire, Vec::<ScriptedReply>::new()).await.unwrap();
        let model = server.config("strict", "model");
        let engine = Engine::new(Manager::builder().provider(provider(wire, &model)).build());
        let weather = Mutex::new(Weather { rng: Rng::with_seed(seed), is_stormy: true, last_prompt: String::new() });
        let moody = Arc::new(Moody { engine, server, weather });
        let agent = Agent::builder(moody.clone(), model).tools(calculator()).settings(|mut it| {
            it.context_window = seed.is_multiple_of(2).then_some(WINDOW_TOKENS as u64);
            it.with_stream(seed % 4 < 2)
        });
        Self { agent: agent.build(), moody, case: format!("{wire:?}, seed {seed}"), told: Vec::new() }
    }

    async fn say(&self, message: impl Into<Message>, is_stormy: bool) -> RunResult {
        self.moody.weather.lock().unwrap().is_stormy = is_stormy;
        let result = self.agent.run(message).thread("t").await.unwrap_or_else(RunError::into_result);
        let is_whole = result.answer().is_some_and(|answer| answer.ends_with("END"));
        assert_eq!(result.status == RunStatus::Success, is_whole, "{}: {result:#?}", self.case);
        result
    }

    async fn take_a_turn(&mut self, turn: usize, rng: &mut Rng) {
        let fact = format!("F0{turn}");
        let words = |count| "word ".repeat(count);
        let result = match rng.u8(..12) {
            0 => self.say(Message::new(Role::User, [damaged_picture(), Part::text(&fact)]), true).await,
            1 => self.say(format!("poison {fact}"), true).await,
            2 => self.say(format!("{} {fact}", words(2_000)), true).await,
            _ => self.say(format!("{} {fact} {}", words(rng.usize(..150)), words(rng.usize(..150))), true).await,
        };
        if result.status == RunStatus::Success {
            self.told.push(fact);
        } else if rng.bool() {
            let after = self.say("Hello?", false).await;
            assert_eq!(after.status, RunStatus::Success, "{}, after turn {turn}: {:?}", self.case, after.error);
        }
    }
}

#[tokio::test]
async fn a_success_is_whole_a_thread_never_stays_broken_and_no_fact_is_lost() {
    for (index, &wire) in (0..).zip(Wire::ALL) {
        for seed in index * SEEDS..(index + 1) * SEEDS {
            let (mut conversation, mut rng) = (Conversation::start(wire, seed).await, Rng::with_seed(!seed));
            for turn in 0..TURNS {
                conversation.take_a_turn(turn, &mut rng).await;
            }
            // Enough for one more compaction, which reads whatever a failed one had to shorten.
            for _ in 0..8 {
                assert_eq!(conversation.say("word ".repeat(200), false).await.status, RunStatus::Success);
            }

            let Conversation { agent, moody, case, told } = conversation;
            let last_prompt = moody.weather.lock().unwrap().last_prompt.clone();
            let lost: Vec<_> = told.iter().filter(|fact| !facts(&last_prompt).contains(&fact.as_str())).collect();
            assert!(lost.is_empty() && told.len() > TURNS / 5, "{case}: of {} facts, {lost:?} are lost", told.len());
            assert_eq!(moody.server.refusals(), [], "{case}");
            art_agent::replay("t", &agent.threads().get("t").records().await.unwrap()).expect(&case);
        }
    }
}
