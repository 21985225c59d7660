//! The BERT encoder. It reads one text at a time, so no padding or mask is needed, and a text's vector does not depend
//! on its batch.

use std::{collections::BTreeMap, path::Path};

use art_core::Result;

use super::{dense::Dense, description::Shape};
use crate::{
    blocking::Abandoned,
    convert::{Stored, list_tensors},
    error::malformed,
    math,
};

pub(super) struct Bert {
    shape: Shape,
    words: Vec<f32>,
    positions: Vec<f32>,
    segments: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    norm: Norm,
}

struct Linear {
    weights: Dense,
    biases: Vec<f32>,
}

struct Norm {
    gains: Vec<f32>,
    biases: Vec<f32>,
    epsilon: f32,
}

impl Bert {
    pub(super) fn load(folder: &Path, shape: &Shape, abandoned: Abandoned<'_>) -> Result<Self> {
        let weights = Weights { tensors: list_tensors(folder)?, shape, abandoned };
        let table =
            |name, rows| weights.read(&format!("embeddings.{name}_embeddings.weight"), &[rows, shape.hidden_size]);
        Ok(Self {
            shape: shape.clone(),
            words: table("word", shape.vocab_size)?,
            positions: table("position", shape.max_position_embeddings)?,
            segments: table("token_type", shape.type_vocab_size)?,
            norm: weights.norm("embeddings.LayerNorm")?,
            layers: (0..shape.num_hidden_layers).map(|index| weights.layer(index)).collect::<Result<_>>()?,
        })
    }

    /// A row for each token. There must be one at least, and no more than the model has positions.
    pub(super) fn read(&self, tokens: &[u32], abandoned: Abandoned<'_>) -> Result<Vec<f32>> {
        let width = self.shape.hidden_size;
        let mut rows = self.positions[..tokens.len() * width].to_vec();
        for (row, &token) in rows.chunks_exact_mut(width).zip(tokens) {
            let word = self.words.chunks_exact(width).nth(token as usize);
            math::add(row, word.ok_or_else(|| malformed(format!("the model has no weights for its token {token}")))?);
            math::add(row, &self.segments[..width]);
        }
        self.norm.apply(&mut rows);
        for layer in &self.layers {
            abandoned.check()?;
            let attended = layer.attended.apply(&self.attend(layer, &rows));
            math::add(&mut rows, &attended);
            layer.attention_norm.apply(&mut rows);
            let mut wide = layer.widen.apply(&rows);
            math::gelu(&mut wide);
            math::add(&mut rows, &layer.narrow.apply(&wide));
            layer.norm.apply(&mut rows);
        }
        Ok(rows)
    }

    fn attend(&self, layer: &Layer, rows: &[f32]) -> Vec<f32> {
        let width = self.shape.hidden_size;
        let (tokens, head_size) = (rows.len() / width, width / self.shape.num_attention_heads);
        let (queries, keys, values) = (layer.query.apply(rows), layer.key.apply(rows), layer.value.apply(rows));
        let scale = (head_size as f32).sqrt().recip();
        let mut mixed = vec![0.0; rows.len()];
        for head in (0..width).step_by(head_size) {
            let keys = Dense::new(tokens, head_size, |token, place| keys[token * width + head + place] * scale);
            let values = Dense::new(head_size, tokens, |place, token| values[token * width + head + place]);
            let queries: Vec<_> = queries.chunks_exact(width).map(|row| &row[head..][..head_size]).collect();
            let mut scores = keys.multiply(&queries.concat());
            math::vectorized(
                #[inline(always)]
                || {
                    for row in scores.chunks_exact_mut(tokens) {
                        math::softmax(row);
                    }
                },
            );
            for (row, part) in mixed.chunks_exact_mut(width).zip(values.multiply(&scores).chunks_exact(head_size)) {
                row[head..][..head_size].copy_from_slice(part);
            }
        }
        mixed
    }
}

impl Linear {
    fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut products = self.weights.multiply(rows);
        for row in products.chunks_exact_mut(self.biases.len()) {
            math::add(row, &self.biases);
        }
        products
    }
}

impl Norm {
    fn apply(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.gains.len()) {
            math::standardize(row, self.epsilon);
            for ((value, gain), bias) in row.iter_mut().zip(&self.gains).zip(&self.biases) {
                *value = *value * gain + bias;
            }
        }
    }
}

struct Weights<'a> {
    tensors: BTreeMap<String, Stored>,
    shape: &'a Shape,
    abandoned: Abandoned<'a>,
}

impl Weights<'_> {
    fn layer(&self, index: usize) -> Result<Layer> {
        let (width, wide) = (self.shape.hidden_size, self.shape.intermediate_size);
        let name = |part| format!("encoder.layer.{index}.{part}");
        Ok(Layer {
            query: self.linear(&name("attention.self.query"), width, width)?,
            key: self.linear(&name("attention.self.key"), width, width)?,
            value: self.linear(&name("attention.self.value"), width, width)?,
            attended: self.linear(&name("attention.output.dense"), width, width)?,
            attention_norm: self.norm(&name("attention.output.LayerNorm"))?,
            widen: self.linear(&name("intermediate.dense"), wide, width)?,
            narrow: self.linear(&name("output.dense"), width, wide)?,
            norm: self.norm(&name("output.LayerNorm"))?,
        })
    }

    fn linear(&self, name: &str, outputs: usize, inputs: usize) -> Result<Linear> {
        let weights = self.read(&format!("{name}.weight"), &[outputs, inputs])?;
        Ok(Linear {
            weights: Dense::new(outputs, inputs, |output, input| weights[output * inputs + input]),
            biases: self.read(&format!("{name}.bias"), &[outputs])?,
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let read = |part| self.read(&format!("{name}.{part}"), &[self.shape.hidden_size]);
        Ok(Norm { gains: read("weight")?, biases: read("bias")?, epsilon: self.shape.layer_norm_eps })
    }

    fn read(&self, name: &str, dims: &[usize]) -> Result<Vec<f32>> {
        self.abandoned.check()?;
        match self.tensors.get(name).or_else(|| self.tensors.get(&format!("bert.{name}"))) {
            Some(tensor) if tensor.dims == dims => tensor.read_whole(),
            Some(tensor) => Err(malformed(format!("its {name} has the size {:?}, not {dims:?}", tensor.dims))),
            None => Err(malformed(format!("its weights have no {name}"))),
        }
    }
}
