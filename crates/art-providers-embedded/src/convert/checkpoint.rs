//! The safetensors files of a model folder, whole or in shards.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use art_core::{Error, ErrorKind, Result};
use half::{bf16, f16};
use safetensors::{Dtype, tensor::Metadata};

use super::read_json;
use crate::error::{IoContext, malformed, unsupported};

pub(crate) const WEIGHTS: &str = "model.safetensors";
pub(crate) const SHARD_INDEX: &str = "model.safetensors.index.json";
const MAX_HEADER_BYTES: u64 = 100 << 20;

/// The names of the files that hold the weights.
pub(crate) fn weight_files(folder: &Path) -> Result<Vec<String>> {
    if !folder.join(SHARD_INDEX).exists() || folder.join(WEIGHTS).exists() {
        return Ok(vec![WEIGHTS.into()]);
    }
    let index = read_json(&folder.join(SHARD_INDEX))?;
    let shards = index["weight_map"].as_object().into_iter().flatten().filter_map(|(_, shard)| shard.as_str());
    let shards: BTreeSet<_> = shards.collect();
    match shards.iter().find(|&shard| Path::new(shard).file_name() != Some(shard.as_ref())) {
        Some(shard) => Err(malformed(format!("its {SHARD_INDEX} names `{shard}`, which is not a plain file name"))),
        None => Ok(shards.into_iter().map(String::from).collect()),
    }
}

/// Where a tensor lies, and in what form.
pub(crate) struct Stored {
    pub(super) path: PathBuf,
    pub(crate) dims: Vec<usize>,
    kind: Dtype,
    start: u64,
}

pub(crate) fn list_tensors(folder: &Path) -> Result<BTreeMap<String, Stored>> {
    let mut tensors = BTreeMap::new();
    for name in weight_files(folder)? {
        let path = folder.join(&name);
        if !path.exists() {
            return Err(Error::new(ErrorKind::NotFound, format!("it has no {name}; weights must be safetensors")));
        }
        let (header, data_start) = read_header(&path)?;
        tensors.extend(header.tensors().into_iter().map(|(name, info)| {
            let start = data_start + info.data_offsets.0 as u64;
            (name, Stored { path: path.clone(), dims: info.shape.clone(), kind: info.dtype, start })
        }));
    }
    Ok(tensors)
}

fn read_header(path: &Path) -> Result<(Metadata, u64)> {
    let damaged = |cause: &str| malformed(format!("{} is not a whole safetensors file: {cause}", path.display()));
    let mut file = File::open(path).cannot("open", path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|error| damaged(&error.to_string()))?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(damaged("it has no valid header (is it a Git LFS pointer?)"));
    }
    let mut json = Vec::new();
    (&file).take(length).read_to_end(&mut json).cannot("read", path)?;
    let header: Metadata = serde_json::from_slice(&json).map_err(|error| damaged(&error.to_string()))?;
    let data_start = 8 + length;
    if data_start.saturating_add(header.data_len() as u64) > file.metadata().cannot("read", path)?.len() {
        return Err(damaged("it is cut short"));
    }
    Ok((header, data_start))
}

/// Turns stored bytes into as many floats as the second argument holds.
pub(super) type Widen = fn(&[u8], &mut [f32]);

impl Stored {
    /// The file, at the tensor's first byte.
    pub(super) fn open(&self) -> Result<File> {
        let mut file = File::open(&self.path).cannot("open", &self.path)?;
        file.seek(SeekFrom::Start(self.start)).cannot("read", &self.path)?;
        Ok(file)
    }

    pub(crate) fn read_whole(&self) -> Result<Vec<f32>> {
        let (value_bytes, widen) = self.encoding()?;
        let mut floats = vec![0.0; self.dims.iter().product()];
        let mut bytes = vec![0; floats.len() * value_bytes];
        self.open()?.read_exact(&mut bytes).cannot("read", &self.path)?;
        widen(&bytes, &mut floats);
        Ok(floats)
    }

    /// The bytes of one value, and how to read them.
    pub(super) fn encoding(&self) -> Result<(usize, Widen)> {
        match self.kind {
            Dtype::BF16 => Ok((2, |bytes, floats| widen(bytes, floats, |value| bf16::from_le_bytes(value).to_f32()))),
            Dtype::F16 => Ok((2, |bytes, floats| widen(bytes, floats, |value| f16::from_le_bytes(value).to_f32()))),
            Dtype::F32 => Ok((4, |bytes, floats| widen(bytes, floats, f32::from_le_bytes))),
            other => Err(unsupported(format!("its weights are {other:?}, not BF16, F16 or F32"))),
        }
    }
}

fn widen<const SIZE: usize>(bytes: &[u8], floats: &mut [f32], one: impl Fn([u8; SIZE]) -> f32) {
    floats.iter_mut().zip(bytes.as_chunks().0).for_each(|(float, value)| *float = one(*value));
}
