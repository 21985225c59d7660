//! A weight matrix, in whichever form multiplies fastest here.

use art_core::Result;
use candle_core::{Device, Tensor, quantized::QTensor};

use crate::{error::internal, gguf::RawTensor};

pub(super) enum Matrix {
    #[cfg(target_arch = "x86_64")]
    Tiled(super::tiles::Tiles),
    /// Every other processor and quantization.
    Candle(Box<QTensor>),
}

impl Matrix {
    pub(super) fn new(tensor: &RawTensor<'_>) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        if let (Some(simd), Some(blocks)) = (pulp::x86::V3::try_new(), tensor.q8_blocks()) {
            return super::tiles::Tiles::pack(simd, blocks, tensor.dims[0]).map(Self::Tiled);
        }
        Ok(Self::Candle(Box::new(tensor.to_candle()?)))
    }

    /// Multiplies the values of one or more tokens, which lie one after another, as do the results.
    pub(super) fn apply(&self, values: &[f32]) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiled(tiles) => Ok(tiles.apply(values)),
            Self::Candle(matrix) => flatten(|| {
                let columns = matrix.shape().dims2()?.1;
                Tensor::from_slice(values, (values.len() / columns, columns), &Device::Cpu)?.apply_op1_no_bwd(&**matrix)
            }),
        }
    }

    pub(super) fn row(&self, index: u32) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiled(tiles) => Ok(tiles.row(index as usize)),
            Self::Candle(matrix) => flatten(|| matrix.embedding(&Tensor::new(&[index], &Device::Cpu)?)),
        }
    }
}

fn flatten(compute: impl FnOnce() -> candle_core::Result<Tensor>) -> Result<Vec<f32>> {
    compute().and_then(|tensor| tensor.flatten_all()?.to_vec1()).map_err(internal)
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::GgmlDType;

    use super::*;
    use crate::gguf::q8;

    #[test]
    fn both_forms_agree_whatever_the_batch() {
        let (rows, columns, tokens) = (37, 96, 7);
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |count| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
        let blocks: Vec<_> = noise(rows * columns).as_chunks().0.iter().map(q8::Block::quantize).collect();
        let tensor = RawTensor { kind: GgmlDType::Q8_0, dims: &[rows, columns], bytes: bytemuck::cast_slice(&blocks) };
        let (fastest, candle) = (Matrix::new(&tensor).unwrap(), Matrix::Candle(Box::new(tensor.to_candle().unwrap())));

        let values = noise(tokens * columns);
        let (ours, theirs) = (fastest.apply(&values).unwrap(), candle.apply(&values).unwrap());
        assert_eq!(ours.len(), tokens * rows);
        assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 0.02));
        assert_eq!(fastest.row(36).unwrap(), candle.row(36).unwrap());
        if !matches!(fastest, Matrix::Candle(_)) {
            let singly: Vec<_> = values.chunks(columns).flat_map(|token| fastest.apply(token).unwrap()).collect();
            assert_eq!(ours, singly);
        }
    }
}
