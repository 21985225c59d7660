//! Q8_0 matrices laid out for AVX2.
//!
//! Writing a token reads every weight once, so its speed is that of memory. Sixteen rows are therefore interleaved
//! into one forward stream, on huge pages, and prefetched. Reading a prompt is bound by multiplications, so each
//! weight is loaded once for four tokens. Sums within a block are exact, and the order of blocks is fixed: a result
//! does not depend on the batch or on the number of threads.

use std::arch::x86_64::{__m128i, __m256, __m256i, _MM_HINT_T0};

use art_core::Result;
use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use pulp::x86::V3;
use rayon::prelude::*;

use super::memory;
use crate::gguf::q8::{self, BLOCK};
use crate::math;

/// The rows of a tile: two vectors of eight sums.
const ROWS: usize = 16;
/// How far ahead of the arithmetic the weights are requested from memory.
const PREFETCH_BYTES: usize = 2048;
const CACHE_LINE: usize = 64;

/// Thirty-two columns of sixteen rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Weights {
    scales: [u16; ROWS],
    /// By pair of columns, then by row.
    pairs: [[[i8; 2]; ROWS]; BLOCK / 2],
}

/// Thirty-two values of one token.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Inputs {
    pairs: [i32; BLOCK / 2],
    scale: f32,
}

// A scale is kept as bits 13 to 28 of its `f32`, less a bias. That holds every positive `f16` exactly, subnormal
// ones too, and widens with a shift and an addition.
const SCALE_SHIFT: i32 = 13;
const SCALE_BIAS: u32 = 96 << 23;

fn narrow_scale(scale: f32) -> u16 {
    (scale.abs().to_bits().saturating_sub(SCALE_BIAS) >> SCALE_SHIFT) as u16
}

fn widen_scale(scale: u16) -> f32 {
    f32::from_bits((u32::from(scale) << SCALE_SHIFT) + SCALE_BIAS)
}

pub(super) struct Tiles {
    simd: V3,
    memory: MmapMut,
    rows: usize,
    blocks_per_row: usize,
}

impl Tiles {
    pub(super) fn pack(simd: V3, blocks: &[q8::Block], rows: usize) -> Result<Self> {
        let blocks_per_row = blocks.len() / rows;
        let bytes = rows.div_ceil(ROWS) * blocks_per_row * size_of::<Weights>();
        let mut memory = memory::dense(bytes)?;
        let tiles = cast_slice_mut(&mut memory[..bytes]).par_chunks_mut(blocks_per_row);
        tiles.zip(blocks.par_chunks(ROWS * blocks_per_row)).for_each(|(tile, blocks)| pack_tile(tile, blocks));
        Ok(Self { simd, memory, rows, blocks_per_row })
    }

    fn tile(&self, index: usize) -> &[Weights] {
        let bytes = self.blocks_per_row * size_of::<Weights>();
        cast_slice(&self.memory[index * bytes..][..bytes])
    }

    pub(super) fn row(&self, index: usize) -> Vec<f32> {
        let row = index % ROWS;
        let blocks = self.tile(index / ROWS).iter().flat_map(|weights| {
            let scale = widen_scale(weights.scales[row]);
            weights.pairs.iter().flat_map(move |pair| pair[row].map(|weight| f32::from(weight) * scale))
        });
        blocks.collect()
    }

    pub(super) fn apply(&self, values: &[f32]) -> Vec<f32> {
        let inputs = quantize(values);
        let tokens = inputs.len() / self.blocks_per_row;
        let mut sums = vec![0.0; self.rows.next_multiple_of(ROWS) * tokens];
        sums.par_chunks_mut(ROWS * tokens).enumerate().with_max_len(2).for_each(|(index, sums)| {
            math::vectorized(
                #[inline(always)]
                || apply_tile(self.simd, self.tile(index), &inputs, sums.as_chunks_mut().0),
            );
        });
        math::by_token(sums, tokens, ROWS, self.rows)
    }
}

fn pack_tile(tile: &mut [Weights], blocks: &[q8::Block]) {
    let blocks_per_row = tile.len();
    for (column, weights) in tile.iter_mut().enumerate() {
        for (row, block) in blocks[column..].iter().step_by(blocks_per_row).take(ROWS).enumerate() {
            let scale = block.scale();
            let values = if scale < 0.0 { block.values.map(i8::saturating_neg) } else { block.values };
            weights.scales[row] = narrow_scale(scale);
            weights.pairs.iter_mut().zip(values.as_chunks().0).for_each(|(rows, pair)| rows[row] = *pair);
        }
    }
}

fn quantize(values: &[f32]) -> Vec<Inputs> {
    let blocks = values.as_chunks::<BLOCK>().0;
    let mut inputs = vec![Inputs::zeroed(); blocks.len()];
    math::vectorized(
        #[inline(always)]
        || {
            for (inputs, block) in inputs.iter_mut().zip(blocks) {
                inputs.scale = math::quantize(block, cast_slice_mut(&mut inputs.pairs));
            }
        },
    );
    inputs
}

#[inline(always)]
fn apply_tile(simd: V3, tile: &[Weights], inputs: &[Inputs], sums: &mut [[f32; ROWS]]) {
    let (fours, rest) = sums.as_chunks_mut::<4>();
    let (inputs_of_fours, inputs_of_rest) = inputs.split_at(fours.len() * 4 * tile.len());
    for (sums, inputs) in fours.iter_mut().zip(inputs_of_fours.chunks_exact(4 * tile.len())) {
        *sums = multiply(simd, tile, inputs);
    }
    for (sums, inputs) in rest.iter_mut().zip(inputs_of_rest.chunks_exact(tile.len())) {
        [*sums] = multiply(simd, tile, inputs);
    }
}

#[inline(always)]
fn multiply<const TOKENS: usize>(simd: V3, tile: &[Weights], inputs: &[Inputs]) -> [[f32; ROWS]; TOKENS] {
    let V3 { avx, avx2, fma, .. } = simd;
    let mut sums: [[__m256; 2]; TOKENS] = [[avx._mm256_setzero_ps(); 2]; TOKENS];
    for (column, weights) in tile.iter().enumerate() {
        prefetch(simd, weights);
        let inputs: [&Inputs; TOKENS] = std::array::from_fn(|token| &inputs[token * tile.len() + column]);
        let products = multiply_block(simd, weights, inputs);
        for (half, scales) in cast::<_, [__m128i; 2]>(weights.scales).into_iter().enumerate() {
            let scales = avx2._mm256_slli_epi32::<SCALE_SHIFT>(avx2._mm256_cvtepu16_epi32(scales));
            let scales: __m256 = cast(avx2._mm256_add_epi32(scales, cast([SCALE_BIAS; 8])));
            for token in 0..TOKENS {
                let scales = avx._mm256_mul_ps(scales, avx._mm256_set1_ps(inputs[token].scale));
                let products = avx._mm256_cvtepi32_ps(products[token][half]);
                sums[token][half] = fma._mm256_fmadd_ps(products, scales, sums[token][half]);
            }
        }
    }
    sums.map(cast)
}

#[inline(always)]
fn multiply_block<const TOKENS: usize>(
    simd: V3,
    weights: &Weights,
    inputs: [&Inputs; TOKENS],
) -> [[__m256i; 2]; TOKENS] {
    let V3 { avx, avx2, .. } = simd;
    let mut products = [[avx._mm256_setzero_si256(); 2]; TOKENS];
    for pair in 0..BLOCK / 2 {
        let [low, high]: [__m128i; 2] = cast(weights.pairs[pair]);
        let halves = [avx2._mm256_cvtepi8_epi16(low), avx2._mm256_cvtepi8_epi16(high)];
        for token in 0..TOKENS {
            let input = avx._mm256_set1_epi32(inputs[token].pairs[pair]);
            for (product, half) in products[token].iter_mut().zip(halves) {
                *product = avx2._mm256_add_epi32(*product, avx2._mm256_madd_epi16(half, input));
            }
        }
    }
    products
}

#[inline(always)]
fn prefetch(simd: V3, weights: &Weights) {
    let ahead = std::ptr::from_ref(weights).cast::<i8>().wrapping_add(PREFETCH_BYTES);
    for line in 0..size_of::<Weights>().div_ceil(CACHE_LINE) {
        simd.sse._mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(line * CACHE_LINE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_positive_half_float_survives_as_a_scale() {
        for scale in (1..0x7c00).map(|bits| half::f16::from_bits(bits).to_f32()) {
            assert_eq!(widen_scale(narrow_scale(scale)), scale);
        }
    }
}
