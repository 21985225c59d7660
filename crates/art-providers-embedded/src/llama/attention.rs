//! Attention over a cache of keys and values.
//!
//! The cache holds 16-bit integers with a scale for each head and position. Keys lie in panels of 32 positions and
//! values in panels of 32 dimensions, so that both halves of attention are the same weighted sum of rows.

use art_core::Result;
use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::{Shape, memory};
use crate::math;

const LANES: usize = 32;
type Row = [i16; LANES];

/// What one layer remembers of the tokens so far.
pub(super) struct Cache {
    heads: Vec<Head>,
    head_size: usize,
    queries_per_head: usize,
}

struct Head {
    capacity: usize,
    keys: MmapMut,
    values: MmapMut,
    key_scales: Vec<f32>,
    value_scales: Vec<f32>,
}

impl Cache {
    pub(super) fn new(shape: &Shape) -> Result<Self> {
        let heads = (0..shape.kv_heads).map(|_| Head::new(shape.context, shape.head_size)).collect::<Result<_>>()?;
        Ok(Self { heads, head_size: shape.head_size, queries_per_head: shape.heads / shape.kv_heads })
    }

    /// Stores the tokens from position `start` on, in place of any that were there.
    pub(super) fn store(&mut self, start: usize, keys: &[f32], values: &[f32]) {
        let (size, width) = (self.head_size, self.head_size * self.heads.len());
        self.heads.par_iter_mut().enumerate().for_each(|(index, head)| {
            let mut integers = vec![0; size.next_multiple_of(LANES)];
            for (token, at) in (index * size..keys.len()).step_by(width).enumerate() {
                head.store_key(start + token, &keys[at..][..size], &mut integers);
                head.store_value(start + token, &values[at..][..size], &mut integers);
            }
        });
    }

    /// The memory that holds the first `positions` tokens.
    pub(super) fn state(&mut self, positions: usize) -> impl Iterator<Item = &mut [u8]> {
        let size = self.head_size;
        self.heads.iter_mut().flat_map(move |head| head.state(positions, size))
    }

    /// Lets each token from position `start` on attend to itself and all before it.
    pub(super) fn attend(&self, start: usize, queries: &[f32]) -> Vec<f32> {
        let (size, width) = (self.head_size, self.head_size * self.heads.len() * self.queries_per_head);
        let tokens = queries.len() / width;
        let mut mixed = vec![0.0; queries.len()];
        mixed.par_chunks_mut(tokens * size).enumerate().with_max_len(1).for_each(|(index, mixed)| {
            let head = &self.heads[index / self.queries_per_head];
            let mut scores = Vec::with_capacity((start + tokens).next_multiple_of(LANES));
            for (token, mixed) in mixed.chunks_exact_mut(size).enumerate() {
                let query = &queries[token * width + index * size..][..size];
                math::vectorized(
                    #[inline(always)]
                    || head.attend(query, start + token + 1, &mut scores, mixed),
                );
            }
        });
        math::by_token(mixed, tokens, size, width)
    }
}

impl Head {
    fn new(capacity: usize, size: usize) -> Result<Self> {
        Ok(Self {
            capacity,
            keys: memory::sparse(capacity.div_ceil(LANES) * size * size_of::<Row>())?,
            values: memory::sparse(size.div_ceil(LANES) * capacity * size_of::<Row>())?,
            key_scales: Vec::new(),
            value_scales: Vec::new(),
        })
    }

    fn state(&mut self, positions: usize, size: usize) -> impl Iterator<Item = &mut [u8]> {
        const ROW: usize = size_of::<Row>();
        self.key_scales.resize(positions, 0.0);
        self.value_scales.resize(positions, 0.0);
        let keys = &mut self.keys[..positions.div_ceil(LANES) * size * ROW];
        let values = self.values.chunks_exact_mut(self.capacity * ROW).map(move |panel| &mut panel[..positions * ROW]);
        [keys, cast_slice_mut(&mut self.key_scales), cast_slice_mut(&mut self.value_scales)].into_iter().chain(values)
    }

    fn store_key(&mut self, position: usize, key: &[f32], integers: &mut [i16]) {
        self.key_scales.truncate(position);
        self.key_scales.push(math::quantize(key, integers) / (key.len() as f32).sqrt());
        let panel = &mut cast_slice_mut::<_, Row>(&mut self.keys)[position / LANES * key.len()..][..key.len()];
        panel.iter_mut().zip(integers).for_each(|(row, integer)| row[position % LANES] = *integer);
    }

    fn store_value(&mut self, position: usize, value: &[f32], integers: &mut [i16]) {
        self.value_scales.truncate(position);
        self.value_scales.push(math::quantize(value, integers));
        let panels = cast_slice_mut::<_, Row>(&mut self.values).chunks_exact_mut(self.capacity);
        panels.zip(integers.as_chunks().0).for_each(|(panel, row)| panel[position] = *row);
    }

    #[inline(always)]
    fn attend(&self, query: &[f32], positions: usize, scores: &mut Vec<f32>, mixed: &mut [f32]) {
        scores.clear();
        for panel in cast_slice(&self.keys).chunks_exact(query.len()).take(positions.div_ceil(LANES)) {
            scores.extend_from_slice(&weighted_sum(query, panel));
        }
        scores.truncate(positions);
        multiply(scores, &self.key_scales);
        math::softmax(scores);
        multiply(scores, &self.value_scales);
        for (mixed, panel) in mixed.chunks_mut(LANES).zip(cast_slice(&self.values).chunks_exact(self.capacity)) {
            mixed.copy_from_slice(&weighted_sum(scores, panel)[..mixed.len()]);
        }
    }
}

#[inline(always)]
fn multiply(values: &mut [f32], factors: &[f32]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}

#[inline(always)]
fn weighted_sum(weights: &[f32], rows: &[Row]) -> [f32; LANES] {
    let mut sums = [0.0; LANES];
    for (weight, row) in weights.iter().zip(rows) {
        for lane in 0..LANES {
            sums[lane] += weight * f32::from(row[lane]);
        }
    }
    sums
}
