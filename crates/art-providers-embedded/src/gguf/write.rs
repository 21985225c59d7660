//! Writes the start of a GGUF file. candle's writer wants every tensor in memory at once, so it cannot stream.

use std::io::Cursor;

use art_core::Result;
use candle_core::quantized::gguf_file::{self, Value};

use super::q8;
use crate::error::internal;

/// The header and each tensor are padded to a multiple of this.
pub(crate) const ALIGNMENT: usize = gguf_file::DEFAULT_ALIGNMENT as usize;

const TYPE_F32: u32 = 0;
const TYPE_Q8_0: u32 = 8;

/// A vector is stored as `f32`, a matrix as Q8_0.
pub(crate) struct TensorHeader {
    pub(crate) name: String,
    /// Rows, then columns.
    pub(crate) dims: Vec<usize>,
}

impl TensorHeader {
    pub(crate) fn is_matrix(&self) -> bool {
        self.dims.len() > 1
    }

    pub(crate) fn bytes(&self) -> usize {
        let count: usize = self.dims.iter().product();
        if self.is_matrix() { count / q8::BLOCK * size_of::<q8::Block>() } else { count * size_of::<f32>() }
    }
}

/// All that comes before the first tensor's data.
pub(crate) fn header(metadata: &[(String, Value)], tensors: &[&TensorHeader]) -> Result<Vec<u8>> {
    let mut header = metadata_section(metadata)?;
    header[8..16].copy_from_slice(&(tensors.len() as u64).to_le_bytes());
    let mut offset = 0;
    for tensor in tensors {
        header.extend((tensor.name.len() as u64).to_le_bytes());
        header.extend(tensor.name.bytes());
        header.extend((tensor.dims.len() as u32).to_le_bytes());
        header.extend(tensor.dims.iter().rev().flat_map(|&size| (size as u64).to_le_bytes()));
        header.extend(if tensor.is_matrix() { TYPE_Q8_0 } else { TYPE_F32 }.to_le_bytes());
        header.extend((offset as u64).to_le_bytes());
        offset += tensor.bytes().next_multiple_of(ALIGNMENT);
    }
    header.resize(header.len().next_multiple_of(ALIGNMENT), 0);
    Ok(header)
}

/// What candle writes for a file without tensors, less its padding.
fn metadata_section(metadata: &[(String, Value)]) -> Result<Vec<u8>> {
    // The last value ends in a byte that is not zero, which shows where the padding starts.
    let last = ("general.quantized_by".to_owned(), Value::String("ART".into()));
    let entries: Vec<_> = metadata.iter().chain([&last]).map(|(key, value)| (key.as_str(), value)).collect();
    let mut section = Cursor::new(Vec::new());
    gguf_file::write(&mut section, &entries, &[]).map_err(internal)?;
    let mut section = section.into_inner();
    while section.pop_if(|byte| *byte == 0).is_some() {}
    Ok(section)
}
