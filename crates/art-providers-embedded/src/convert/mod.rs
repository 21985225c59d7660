//! Converts a model folder to one GGUF file with Q8_0 weights, a few rows at a time.

mod checkpoint;
mod config;
mod plan;
mod vocabulary;

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::Path,
};

use art_core::{Error, ErrorKind, Result};
use bytemuck::Zeroable;
use rayon::prelude::*;

use self::plan::Step;
pub(crate) use self::{
    checkpoint::{SHARD_INDEX, Stored, WEIGHTS, list_tensors, weight_files},
    config::{CONFIG, Config},
    vocabulary::{GENERATION_CONFIG, TEMPLATE, TOKENIZER, TOKENIZER_CONFIG},
};
use crate::{
    Progress,
    blocking::Abandoned,
    error::{IoContext, malformed},
    gguf::{self, ALIGNMENT, TensorHeader, q8},
    llama::rope,
    progress::Reporter,
};

pub(crate) const MAX_TEXT_BYTES: u64 = 256 << 20;
const HEADS_PER_BATCH: usize = 16;

/// Writes `target` whole or not at all. The caller holds the lock that makes it the only writer.
pub(crate) fn convert(folder: &Path, target: &Path, report: &Reporter, abandoned: Abandoned<'_>) -> Result<()> {
    let partial = target.with_extension("incomplete");
    let result =
        write(folder, &partial, report, abandoned).and_then(|()| fs::rename(&partial, target).cannot("create", target));
    if result.is_err() {
        let _ = fs::remove_file(&partial);
    }
    result
}

fn write(folder: &Path, path: &Path, report: &Reporter, abandoned: Abandoned<'_>) -> Result<()> {
    let config = Config::read(folder)?;
    let steps = plan::plan(&config, list_tensors(folder)?)?;
    let metadata = [config.shape.to_gguf(), vocabulary::metadata(folder)?].concat();
    let divisors = config.rope_divisors.as_deref().unwrap_or_default();
    let divisors_header = TensorHeader { name: rope::DIVISORS.into(), dims: vec![divisors.len()] };
    let mut tensors: Vec<_> = steps.iter().map(|step| &step.target).collect();
    if config.rope_divisors.is_some() {
        tensors.push(&divisors_header);
    }

    let header = gguf::header(&metadata, &tensors)?;
    let data_bytes: usize = tensors.iter().map(|tensor| tensor.bytes().next_multiple_of(ALIGNMENT)).sum();
    let file = File::create(path).cannot("create", path)?;
    let mut output = Output { file, path, report, written: 0, total: header.len() + data_bytes };
    output.write(&header)?;
    for step in &steps {
        copy_tensor(step, config.shape.head_size, &mut output, abandoned)?;
    }
    output.write_floats(divisors)?;
    output.file.sync_all().cannot("write", path)
}

struct Output<'a> {
    file: File,
    path: &'a Path,
    report: &'a Reporter,
    written: usize,
    total: usize,
}

impl Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            self.file.write_all(bytes).cannot("write", self.path)?;
            self.written += bytes.len();
            (self.report)(&Progress::Converting { done_bytes: self.written as u64, total_bytes: self.total as u64 });
        }
        Ok(())
    }

    fn write_floats(&mut self, floats: &[f32]) -> Result<()> {
        self.write(&floats.iter().flat_map(|float| float.to_le_bytes()).collect::<Vec<_>>())?;
        self.end_tensor()
    }

    fn end_tensor(&mut self) -> Result<()> {
        self.write(&[0; ALIGNMENT][..self.written.next_multiple_of(ALIGNMENT) - self.written])
    }
}

fn copy_tensor(step: &Step, head_size: usize, output: &mut Output<'_>, abandoned: Abandoned<'_>) -> Result<()> {
    let (value_bytes, widen) = step.source.encoding()?;
    let mut file = step.source.open()?;
    let mut read = |values: usize| {
        let mut bytes = vec![0; values * value_bytes];
        file.read_exact(&mut bytes).cannot("read", &step.source.path).map(|()| bytes)
    };
    let [rows, columns] = step.target.dims[..] else {
        let mut floats = vec![0.0; step.target.dims[0]];
        widen(&read(floats.len())?, &mut floats);
        return output.write_floats(&floats);
    };
    let batch = head_size * HEADS_PER_BATCH;
    let row_bytes = columns * value_bytes;
    for first in (0..rows).step_by(batch) {
        abandoned.check()?;
        let values = batch.min(rows - first) * columns;
        let bytes = read(values)?;
        let mut blocks = vec![q8::Block::zeroed(); values / q8::BLOCK];
        blocks.par_chunks_mut(columns / q8::BLOCK).enumerate().for_each(|(row, blocks)| {
            let row = if step.interleave_heads { interleaved(row, head_size) } else { row };
            let mut floats = vec![0.0; columns];
            widen(&bytes[row * row_bytes..], &mut floats);
            blocks.iter_mut().zip(floats.as_chunks().0).for_each(|(to, from)| *to = q8::Block::quantize(from));
        });
        output.write(bytemuck::cast_slice(&blocks))?;
    }
    output.end_tensor()
}

/// The checkpoint's row that belongs at `row` once the two halves of each head alternate.
fn interleaved(row: usize, head_size: usize) -> usize {
    let within = row % head_size;
    row - within + within / 2 + within % 2 * (head_size / 2)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path).cannot("open", path)?;
    if file.metadata().cannot("read", path)?.len() > MAX_TEXT_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, format!("{} is over {MAX_TEXT_BYTES} bytes", path.display())));
    }
    std::io::read_to_string(file.take(MAX_TEXT_BYTES)).cannot("read", path)
}

pub(crate) fn read_json(path: &Path) -> Result<serde_json::Value> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| malformed(format!("{} is not JSON: {error}", path.display())))
}
