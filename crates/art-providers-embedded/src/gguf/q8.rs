//! The Q8_0 format: blocks of 8-bit integers that share a scale.

use bytemuck::{Pod, Zeroable};
use half::f16;

/// The weights in one block.
pub(crate) const BLOCK: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Block {
    scale: [u8; 2],
    pub(crate) values: [i8; BLOCK],
}

impl Block {
    pub(crate) fn quantize(weights: &[f32; BLOCK]) -> Self {
        let scale = weights.iter().fold(0.0, |most, weight| weight.abs().max(most)) / 127.0;
        let inverse = if scale > 0.0 { 1.0 / scale } else { 0.0 };
        let values = weights.map(|weight| (weight * inverse + 0.5_f32.copysign(weight)) as i8);
        Self { scale: f16::from_f32(scale).to_le_bytes(), values }
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn scale(&self) -> f32 {
        f16::from_le_bytes(self.scale).to_f32_const()
    }
}
