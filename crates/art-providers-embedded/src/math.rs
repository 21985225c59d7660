//! Arithmetic on vectors, written as plain loops that the compiler turns into SIMD.

/// Runs `work`, compiled for the widest instructions that this processor has. Whatever it calls must be inlined.
///
/// The `FnOnce` bound matters. A closure handed straight to pulp is inferred to be `Fn` and called through a shim that
/// is not inlined, which turns each SIMD instruction into a function call.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(work);
    }
    work()
}

/// Folds eight interleaved runs, because the compiler may not reorder one run of floats.
#[inline(always)]
fn reduce(values: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> [f32; 8] {
    let (groups, rest) = values.as_chunks::<8>();
    let mut lanes = [start; 8];
    for group in groups {
        for lane in 0..8 {
            lanes[lane] = step(lanes[lane], group[lane]);
        }
    }
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = step(*lane, value);
    }
    lanes
}

#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Adding 1.5 × 2²³ leaves the nearest integer in a float's low bits.
const ROUNDER: f32 = 12_582_912.0;

/// eˣ to a relative error of about 1e-5. Unlike `f32::exp` it is no library call, so loops over it vectorize.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // The lower bound keeps results and their products clear of subnormal numbers, which are slow.
    let power = x.clamp(-60.0, 60.0) * std::f32::consts::LOG2_E;
    let rounded = power + ROUNDER;
    let r = (power - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (1.0 / 2.0 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// Writes `values` as 16-bit integers, and returns the scale that restores them.
#[inline(always)]
pub(crate) fn quantize(values: &[f32], integers: &mut [i16]) -> f32 {
    let largest = reduce(values, 0.0, |most, value| larger(most, value.abs())).into_iter().fold(0.0, larger);
    let scale = largest / f32::from(i16::MAX);
    let inverse = if scale >= f32::MIN_POSITIVE { 1.0 / scale } else { 0.0 };
    for (integer, value) in integers.iter_mut().zip(values) {
        *integer = (value * inverse + ROUNDER).to_bits() as i16;
    }
    scale
}

#[inline(always)]
pub(crate) fn softmax(scores: &mut [f32]) {
    let most = reduce(scores, f32::MIN, larger).into_iter().fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp(*score - most);
    }
    let inverse = 1.0 / reduce(scores, 0.0, |sum, score| sum + score).iter().sum::<f32>();
    for score in scores {
        *score *= inverse;
    }
}

/// Scales each row to a root mean square of one, then by `gains`.
pub(crate) fn rms_norm(rows: &[f32], gains: &[f32], epsilon: f32) -> Vec<f32> {
    let mut normed = Vec::with_capacity(rows.len());
    for row in rows.chunks_exact(gains.len()) {
        let squares: f32 = reduce(row, 0.0, |sum, value| sum + value * value).iter().sum();
        let inverse = 1.0 / (squares / row.len() as f32 + epsilon).sqrt();
        normed.extend(row.iter().zip(gains).map(|(value, gain)| value * inverse * gain));
    }
    normed
}

/// Multiplies each value by the SiLU of its gate.
pub(crate) fn apply_gates(values: &mut [f32], gates: &[f32]) {
    vectorized(
        #[inline(always)]
        || {
            for (value, &gate) in values.iter_mut().zip(gates) {
                *value *= gate / (1.0 + exp(-gate));
            }
        },
    );
}

/// Shifts and scales a row to a mean of zero and a variance of one.
pub(crate) fn standardize(row: &mut [f32], epsilon: f32) {
    let mean_of = |lanes: [f32; 8]| lanes.iter().sum::<f32>() / row.len() as f32;
    let mean = mean_of(reduce(row, 0.0, |sum, value| sum + value));
    let variance = mean_of(reduce(row, 0.0, |sum, value| sum + (value - mean) * (value - mean)));
    let inverse = 1.0 / (variance + epsilon).sqrt();
    row.iter_mut().for_each(|value| *value = (*value - mean) * inverse);
}

/// Multiplies each value by the normal distribution's mass below it, from Abramowitz and Stegun's formula 7.1.26.
pub(crate) fn gelu(values: &mut [f32]) {
    vectorized(
        #[inline(always)]
        || {
            for value in values {
                let x = value.abs() * std::f32::consts::FRAC_1_SQRT_2;
                let t = 1.0 / (1.0 + 0.327_591_1 * x);
                let series =
                    0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4)));
                let tail = 0.5 * t * series * exp(-x * x);
                *value *= if *value < 0.0 { tail } else { 1.0 - tail };
            }
        },
    );
}

pub(crate) fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// Turns `[group][token][size]`, in which threads write, into `[token][group][size]`, cut to `width` for each token.
pub(crate) fn by_token(mut grouped: Vec<f32>, tokens: usize, size: usize, width: usize) -> Vec<f32> {
    if tokens == 1 {
        grouped.truncate(width);
        return grouped;
    }
    let mut rows = Vec::with_capacity(tokens * width + size);
    for token in 0..tokens {
        grouped.chunks_exact(tokens * size).for_each(|group| rows.extend_from_slice(&group[token * size..][..size]));
        rows.truncate((token + 1) * width);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_library() {
        for x in (-6000..6000).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-5, "{x}");
        }
    }

    #[test]
    fn quantize_keeps_signs_and_extremes() {
        let mut integers = [1; 4];
        assert_eq!(quantize(&[-65_534.0, 65_534.0, 6.2, -5.8], &mut integers), 2.0);
        assert_eq!(integers, [-32_767, 32_767, 3, -3]);
        assert_eq!((quantize(&[0.0; 4], &mut integers), integers), (0.0, [0; 4]));
    }
}
