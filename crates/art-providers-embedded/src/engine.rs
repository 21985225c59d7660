//! A loaded model, and the loop that writes a reply with it. Everything here blocks.

use std::{num::NonZeroUsize, path::Path, time::Instant};

use art_core::{Error, ErrorKind, EventKind, FinishReason, Metadata, Result, Usage};
use rayon::ThreadPool;
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    blocking::Abandoned,
    gguf::GgufFile,
    llama::{EMBEDDINGS, Llama, Shape},
    request::Request,
    text::{Codec, Turn},
};

/// Some models allow 131,072 tokens, which a CPU would take hours to read.
const DEFAULT_CONTEXT_TOKENS: usize = 8192;

pub(crate) struct Engine {
    model: Llama,
    codec: Codec,
    threads: ThreadPool,
}

impl Engine {
    pub(crate) fn load(
        path: &Path,
        context: Option<NonZeroUsize>,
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
        Ok(Self { model, codec, threads })
    }

    pub(crate) fn context_tokens(&self) -> usize {
        self.model.context()
    }

    pub(crate) fn encode(&self, turns: Vec<Turn>) -> Result<Vec<u32>> {
        self.codec.encode(turns, self.model.context())
    }

    /// Sends the reply's text as it is written, and gives up as soon as nobody listens.
    pub(crate) fn generate(
        &mut self,
        prompt: &[u32],
        request: Request,
        events: &UnboundedSender<EventKind>,
        started: Instant,
    ) -> Result<Metadata> {
        let Self { model, codec, threads } = self;
        // The whole loop runs inside the pool, so that its threads stay awake from one multiplication to the next.
        threads.install(|| write_reply(model, codec, prompt, request, events, started))
    }
}

fn write_reply(
    model: &mut Llama,
    codec: &Codec,
    prompt: &[u32],
    Request { mut sampler, mut stops, max_tokens }: Request,
    events: &UnboundedSender<EventKind>,
    started: Instant,
) -> Result<Metadata> {
    let abandoned = Abandoned(&|| events.is_closed());
    let show = |text: String| {
        if !text.is_empty() {
            let _ = events.send(EventKind::text(text));
        }
    };
    let elapsed_ms = || u64::try_from(started.elapsed().as_millis()).ok();
    let (mut decode, mut metadata) = (codec.decoder(), Metadata::new());
    let cap = max_tokens.min(model.context() - prompt.len());

    let cached = model.rewind_to(prompt);
    let mut scores = model.read(&prompt[cached..], abandoned)?;
    metadata.first_token_ms = elapsed_ms();
    let mut written = 0;
    let finish = loop {
        let token = sampler.pick(&scores)?;
        written += 1;
        if codec.is_end(token) {
            break FinishReason::Stop;
        }
        let (text, stopped) = stops.push(&decode(token)?);
        show(text);
        if stopped || written == cap {
            break if stopped { FinishReason::Stop } else { FinishReason::Length };
        }
        scores = model.read(&[token], abandoned)?;
    };
    show(stops.flush());

    metadata.generation_ms = elapsed_ms();
    metadata.usage = Usage::new(prompt.len() as u64, written as u64);
    metadata.usage.cached_tokens = Some(cached as u64);
    Ok(metadata.with_finish(finish))
}
