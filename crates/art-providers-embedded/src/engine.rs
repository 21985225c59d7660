//! A loaded model, and the loop that writes a reply with it. Everything here blocks.

use std::{num::NonZeroUsize, path::Path, sync::Arc, time::Instant};

use art_core::{Error, ErrorKind, EventKind, FinishReason, Metadata, Result, Usage};
use rayon::ThreadPool;
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    blocking::Abandoned,
    gguf::GgufFile,
    grammar::{Grammar, Grammars},
    llama::{EMBEDDINGS, Llama, Shape},
    preambles::{KEPT_TOKENS, Preambles},
    request::{Abilities, Request},
    text::{Codec, Conversation, Encoded, ReplyReader},
};

/// Some models allow 131,072 tokens, which a CPU would take hours to read.
const DEFAULT_CONTEXT_TOKENS: usize = 8192;

pub(crate) struct Engine {
    model: Llama,
    codec: Codec,
    grammars: Grammars,
    preambles: Option<Preambles>,
    threads: Arc<ThreadPool>,
}

impl Engine {
    pub(crate) fn load(
        path: &Path,
        context: Option<NonZeroUsize>,
        preambles: Option<Preambles>,
        threads: ThreadPool,
        abandoned: Abandoned<'_>,
    ) -> Result<Self> {
        let mut file = GgufFile::open(path)?;
        let vocabulary = file.dims(EMBEDDINGS).and_then(<[_]>::first).copied().unwrap_or_default();
        let mut shape = Shape::from_gguf(file.metadata(), vocabulary)?;
        shape.context = match context.map(NonZeroUsize::get) {
            Some(asked) if asked > shape.context => {
                let message = format!("context_tokens is {asked}, but the model allows at most {}", shape.context);
                return Err(Error::new(ErrorKind::InvalidConfig, message));
            }
            asked => asked.unwrap_or(shape.context.min(DEFAULT_CONTEXT_TOKENS)),
        };
        let codec = Codec::from_gguf(file.metadata())?;
        let model = threads.install(|| Llama::load(&mut file, shape, abandoned))?;
        Ok(Self { model, codec, grammars: Grammars::default(), preambles, threads: Arc::new(threads) })
    }

    pub(crate) fn context_tokens(&self) -> usize {
        self.model.context()
    }

    pub(crate) fn abilities(&self) -> Abilities {
        let template = self.codec.template();
        Abilities { takes_tools: template.takes_tools(), has_thinking_switch: template.has_thinking_switch() }
    }

    pub(crate) fn encode(&self, conversation: Conversation) -> Result<Encoded> {
        self.codec.encode(conversation, self.model.context())
    }

    /// Sends the reply as it is written, and gives up as soon as nobody listens.
    pub(crate) fn generate(
        &mut self,
        prompt: &Encoded,
        request: Request,
        events: &UnboundedSender<EventKind>,
        started: Instant,
    ) -> Result<Metadata> {
        // The whole loop runs inside the pool, so that its threads stay awake from one multiplication to the next.
        self.threads.clone().install(|| {
            let elapsed_ms = || u64::try_from(started.elapsed().as_millis()).ok();
            let mut metadata = Metadata::new();
            let (scores, cached) = self.read_prompt(prompt, Abandoned(&|| events.is_closed()))?;
            metadata.first_token_ms = elapsed_ms();
            let (finish, written) = self.write_reply(prompt, scores, request, events)?;
            metadata.generation_ms = elapsed_ms();
            metadata.usage = Usage::new(prompt.tokens.len() as u64, written as u64);
            metadata.usage.cached_tokens = Some(cached as u64);
            Ok(metadata.with_finish(finish))
        })
    }

    /// The scores of the reply's first token, and how many of the prompt's tokens needed no reading.
    fn read_prompt(&mut self, prompt: &Encoded, abandoned: Abandoned<'_>) -> Result<(Vec<f32>, usize)> {
        let Self { model, preambles, .. } = self;
        let preamble = &prompt.tokens[..prompt.preamble.min(prompt.tokens.len() - 1)];
        let mut cached = model.rewind_to(&prompt.tokens);
        if let Some(preambles) = preambles
            && cached < preamble.len()
            && KEPT_TOKENS.contains(&preamble.len())
        {
            let is_restored = preambles.restore(model, preamble).is_ok();
            cached = model.rewind_to(&prompt.tokens);
            if !is_restored {
                model.read(&preamble[cached..], abandoned)?;
                let _ = preambles.save(model, preamble);
            }
        }
        let known = model.rewind_to(&prompt.tokens);
        Ok((model.read(&prompt.tokens[known..], abandoned)?, cached))
    }

    /// How the reply ended, and after how many tokens.
    fn write_reply(
        &mut self,
        prompt: &Encoded,
        mut scores: Vec<f32>,
        Request { mut sampler, mut stops, max_tokens, form, mut coach }: Request,
        events: &UnboundedSender<EventKind>,
    ) -> Result<(FinishReason, usize)> {
        let Self { model, codec, grammars, .. } = self;
        let mut has_called = false;
        let mut send = |event: EventKind| {
            has_called |= matches!(event, EventKind::ToolCall(_));
            let _ = events.send(event);
        };
        let mut grammar = grammars.for_reply(&form, codec).unwrap_or_else(|error| {
            send(EventKind::warning(format!("the embedded model cannot be held to a schema: {}", error.message())));
            None
        });
        let mut reader = ReplyReader::new(form.thinks, prompt.starts_thinking, !form.tools.is_empty());
        let mut decode = codec.decoder();
        let cap = max_tokens.min(model.context() - prompt.tokens.len());

        if let Some(score) = codec.call_token().and_then(|token| scores.get_mut(token as usize)) {
            *score += coach.call_bonus();
        }
        let mut written = 0;
        let is_cut = loop {
            let token = match &mut grammar {
                Some(grammar) => grammar.pick(&mut sampler, scores, codec)?,
                None => sampler.pick(&scores)?,
            };
            written += 1;
            if codec.is_end(token) {
                break false;
            }
            let (text, is_stopped) = stops.push(&decode(token)?);
            // A reply ends with its first call. In a second one, a small model would invent the result of the first.
            let mut has_whole_call = false;
            for event in reader.push(&text) {
                let calculation = match &event {
                    EventKind::Token(piece) => coach.follow(piece.text()),
                    _ => None,
                };
                has_whole_call |= calculation.is_some() || matches!(event, EventKind::ToolCall(_));
                send(event);
                if let Some(call) = calculation {
                    send(call.into());
                }
            }
            let is_whole = is_stopped || has_whole_call || grammar.as_ref().is_some_and(Grammar::is_complete);
            if is_whole || written == cap {
                break !is_whole;
            }
            scores = model.read(&[token], Abandoned(&|| events.is_closed()))?;
        };
        reader.push(&stops.flush()).into_iter().chain(reader.finish(is_cut)).for_each(send);
        let finish = match (is_cut, has_called) {
            (true, _) => FinishReason::Length,
            (false, true) => FinishReason::ToolCalls,
            (false, false) => FinishReason::Stop,
        };
        Ok((finish, written))
    }
}
