//! The Llama forward pass: tokens in, scores for the next token out.

mod attention;
mod matrix;
mod memory;
pub(crate) mod rope;
mod shape;
#[cfg(target_arch = "x86_64")]
mod tiles;

use art_core::Result;

pub(crate) use self::shape::{Architecture, Shape};
use self::{
    attention::Cache,
    matrix::Matrix,
    rope::{Rope, Rotations},
};
use crate::{
    blocking::Abandoned,
    error::{malformed, unsupported},
    gguf::GgufFile,
    math,
};

pub(crate) const EMBEDDINGS: &str = "token_embd.weight";
pub(crate) const FINAL_NORM: &str = "output_norm.weight";
pub(crate) const OUTPUT: &str = "output.weight";

/// Enough tokens to hide the cost of reading the weights, and few enough that their values stay in the CPU's cache.
const BATCH: usize = 64;

pub(crate) struct Llama {
    shape: Shape,
    rope: Rope,
    embeddings: Matrix,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    /// `None` where the embeddings serve for the output too.
    output: Option<Matrix>,
    /// The tokens that the layers' caches hold.
    remembered: Vec<u32>,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    attention_output: Matrix,
    feed_forward_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
    cache: Cache,
    rotates: bool,
}

impl Llama {
    pub(crate) fn load(file: &mut GgufFile, shape: Shape, abandoned: Abandoned<'_>) -> Result<Self> {
        let table = [shape.vocabulary, shape.width];
        let model = Self {
            rope: Rope::load(file, &shape)?,
            embeddings: Matrix::new(&file.tensor(EMBEDDINGS, &table)?)?,
            layers: (0..shape.layers)
                .map(|index| abandoned.check().and_then(|()| Layer::load(file, &shape, index)))
                .collect::<Result<_>>()?,
            final_norm: file.vector(FINAL_NORM, shape.width)?,
            output: file.dims(OUTPUT).is_some().then(|| Matrix::new(&file.tensor(OUTPUT, &table)?)).transpose()?,
            remembered: Vec::new(),
            shape,
        };
        match file.unread_tensor() {
            Some(name) => Err(unsupported(format!("it has the tensor `{name}`, which plain Llama models lack"))),
            None => Ok(model),
        }
    }

    pub(crate) fn context(&self) -> usize {
        self.shape.context
    }

    /// Forgets all but the start that it shares with `prompt`, and returns that length. The last token is always left
    /// to be read, because reading it yields the scores.
    pub(crate) fn rewind_to(&mut self, prompt: &[u32]) -> usize {
        let shared = self.remembered.iter().zip(prompt).take_while(|(ours, theirs)| ours == theirs).count();
        self.remembered.truncate(shared.min(prompt.len().saturating_sub(1)));
        self.remembered.len()
    }

    /// The memory that holds what was read of the first `tokens` tokens. All later ones are forgotten.
    pub(crate) fn state(&mut self, tokens: usize) -> impl Iterator<Item = &mut [u8]> {
        self.remembered.truncate(tokens);
        self.layers.iter_mut().flat_map(move |layer| layer.cache.state(tokens))
    }

    /// Records that the caller has filled the [`state`](Self::state) with what reading `tokens` would leave there.
    pub(crate) fn remember(&mut self, tokens: &[u32]) {
        self.remembered = tokens.to_vec();
    }

    /// Reads one or more further tokens, which must fit the context, and scores every token that could come next.
    pub(crate) fn read(&mut self, tokens: &[u32], abandoned: Abandoned<'_>) -> Result<Vec<f32>> {
        let mut states = Vec::new();
        for batch in tokens.chunks(BATCH) {
            states = self.embed(batch)?;
            let start = self.remembered.len();
            let rotations = self.rope.at(start..start + batch.len());
            for layer in &mut self.layers {
                abandoned.check()?;
                layer.attend(&mut states, start, &rotations, self.shape.norm_epsilon)?;
                layer.feed_forward(&mut states, self.shape.norm_epsilon)?;
            }
            self.remembered.extend(batch);
        }
        let last = &states[states.len() - self.shape.width..];
        let output = self.output.as_ref().unwrap_or(&self.embeddings);
        output.apply(&math::rms_norm(last, &self.final_norm, self.shape.norm_epsilon))
    }

    fn embed(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let mut states = Vec::with_capacity(tokens.len() * self.shape.width);
        for &token in tokens {
            if token as usize >= self.shape.vocabulary {
                return Err(malformed(format!("the tokenizer made token {token}, which the model does not have")));
            }
            states.extend(self.embeddings.row(token)?);
        }
        Ok(states)
    }
}

impl Layer {
    fn load(file: &mut GgufFile, shape: &Shape, index: usize) -> Result<Self> {
        let name = |part| format!("blk.{index}.{part}.weight");
        let attention_norm = file.vector(&name("attn_norm"), shape.width)?;
        let feed_forward_norm = file.vector(&name("ffn_norm"), shape.width)?;
        let mut matrix = |part, rows, columns| Matrix::new(&file.tensor(&name(part), &[rows, columns])?);
        Ok(Self {
            attention_norm,
            query: matrix("attn_q", shape.query_width(), shape.width)?,
            key: matrix("attn_k", shape.kv_width(), shape.width)?,
            value: matrix("attn_v", shape.kv_width(), shape.width)?,
            attention_output: matrix("attn_output", shape.width, shape.query_width())?,
            feed_forward_norm,
            gate: matrix("ffn_gate", shape.feed_forward, shape.width)?,
            up: matrix("ffn_up", shape.feed_forward, shape.width)?,
            down: matrix("ffn_down", shape.width, shape.feed_forward)?,
            cache: Cache::new(shape)?,
            rotates: shape.architecture.rotates(index),
        })
    }

    fn attend(&mut self, states: &mut [f32], start: usize, rotations: &Rotations, epsilon: f32) -> Result<()> {
        let normed = math::rms_norm(states, &self.attention_norm, epsilon);
        let mut queries = self.query.apply(&normed)?;
        let mut keys = self.key.apply(&normed)?;
        if self.rotates {
            rotations.apply(&mut queries);
            rotations.apply(&mut keys);
        }
        self.cache.store(start, &keys, &self.value.apply(&normed)?);
        math::add(states, &self.attention_output.apply(&self.cache.attend(start, &queries))?);
        Ok(())
    }

    fn feed_forward(&self, states: &mut [f32], epsilon: f32) -> Result<()> {
        let normed = math::rms_norm(states, &self.feed_forward_norm, epsilon);
        let mut hidden = self.up.apply(&normed)?;
        math::apply_gates(&mut hidden, &self.gate.apply(&normed)?);
        math::add(states, &self.down.apply(&hidden)?);
        Ok(())
    }
}
