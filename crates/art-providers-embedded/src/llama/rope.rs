//! Rotary position embeddings, on neighbouring pairs of values as GGUF files arrange them.

use std::ops::Range;

use art_core::Result;

use super::Shape;
use crate::{error::unsupported, gguf::GgufFile};

/// The tensor that holds a divisor for each frequency.
pub(crate) const DIVISORS: &str = "rope_freqs.weight";

/// The unscaled angle per position of each pair.
pub(crate) fn frequencies(shape: &Shape) -> impl Iterator<Item = f64> {
    (0..shape.head_size / 2).map(|pair| f64::from(shape.rope_base).powf(-2.0 * pair as f64 / shape.head_size as f64))
}

pub(super) struct Rope {
    frequencies: Vec<f64>,
}

/// The sine and cosine of each pair, for each token of a batch.
pub(super) struct Rotations(Vec<Vec<(f32, f32)>>);

impl Rope {
    pub(super) fn load(file: &mut GgufFile, shape: &Shape) -> Result<Self> {
        let metadata = file.metadata();
        let float = |size| metadata.float(&shape.architecture.key(size));
        let stretch = match metadata.text(&shape.architecture.key("rope.scaling.type")) {
            Some("none") => None,
            None | Some("linear") => float("rope.scaling.factor").or_else(|| float("rope.scale_linear")),
            Some(other) => return Err(unsupported(format!("it uses `{other}` rope scaling"))),
        };
        let stretch = stretch.filter(|&factor| factor > 0.0).unwrap_or(1.0);
        let pairs = shape.head_size / 2;
        let divisors = if file.dims(DIVISORS).is_some() { file.vector(DIVISORS, pairs)? } else { vec![1.0; pairs] };
        let scaled = frequencies(shape).zip(divisors).map(|(plain, divisor)| plain / f64::from(divisor * stretch));
        Ok(Self { frequencies: scaled.collect() })
    }

    pub(super) fn at(&self, positions: Range<usize>) -> Rotations {
        let rotation = |angle: f64| (angle.sin() as f32, angle.cos() as f32);
        let token = |position| self.frequencies.iter().map(|step| rotation(position as f64 * step)).collect();
        Rotations(positions.map(token).collect())
    }
}

impl Rotations {
    /// Rotates every head of every token.
    pub(super) fn apply(&self, values: &mut [f32]) {
        let width = values.len() / self.0.len();
        for (token, rotations) in values.chunks_exact_mut(width).zip(&self.0) {
            for head in token.as_chunks_mut().0.chunks_exact_mut(rotations.len()) {
                for ([x, y], (sin, cos)) in head.iter_mut().zip(rotations) {
                    (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
                }
            }
        }
    }
}
