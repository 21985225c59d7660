//! Reads a GGUF file's metadata, and its tensors one at a time.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use art_core::Result;
use candle_core::{
    Device,
    quantized::{
        GgmlDType, QTensor,
        ggml_file::qtensor_from_ggml,
        gguf_file::{Content, TensorInfo, Value},
    },
};

use crate::error::{IoContext, internal, malformed, unsupported};

pub(crate) struct Metadata(pub(crate) HashMap<String, Value>);

impl Metadata {
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).and_then(as_text)
    }

    pub(crate) fn count(&self, key: &str) -> Option<usize> {
        self.0.get(key).and_then(as_count)
    }

    pub(crate) fn float(&self, key: &str) -> Option<f32> {
        self.0.get(key).and_then(as_float)
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        self.0.get(key).and_then(|value| value.to_bool().ok())
    }

    pub(crate) fn texts(&self, key: &str) -> Vec<&str> {
        self.list(key, as_text)
    }

    pub(crate) fn counts(&self, key: &str) -> Vec<usize> {
        self.list(key, as_count)
    }

    pub(crate) fn floats(&self, key: &str) -> Vec<f32> {
        self.list(key, as_float)
    }

    fn list<'a, T>(&'a self, key: &str, item: fn(&'a Value) -> Option<T>) -> Vec<T> {
        let Some(Value::Array(items)) = self.0.get(key) else { return Vec::new() };
        items.iter().map_while(item).collect()
    }
}

fn as_text(value: &Value) -> Option<&str> {
    value.to_string().ok().map(String::as_str)
}

fn as_float(value: &Value) -> Option<f32> {
    value.to_f32().ok()
}

fn as_count(value: &Value) -> Option<usize> {
    match *value {
        Value::I32(count) => count.try_into().ok(),
        Value::I64(count) => count.try_into().ok(),
        _ => value.to_u64().ok()?.try_into().ok(),
    }
}

pub(crate) struct GgufFile {
    path: PathBuf,
    file: File,
    metadata: Metadata,
    unread: HashMap<String, TensorInfo>,
    data_start: u64,
    buffer: Vec<u8>,
}

pub(crate) struct RawTensor<'a> {
    pub(crate) kind: GgmlDType,
    /// Rows, then columns.
    pub(crate) dims: &'a [usize],
    pub(crate) bytes: &'a [u8],
}

impl GgufFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).cannot("open", path)?;
        let unreadable = |cause: &str| malformed(format!("{} is not a readable GGUF file: {cause}", path.display()));
        // candle divides by the alignment that the file states.
        let content = catch_unwind(AssertUnwindSafe(|| Content::read(&mut BufReader::new(&file))))
            .map_err(|_| unreadable("its header is damaged"))?
            .map_err(|error| unreadable(error.to_string().lines().next().unwrap_or_default()))?;
        let Content { metadata, tensor_infos: unread, tensor_data_offset: data_start, .. } = content;
        let metadata = Metadata(metadata);
        if let Some(parts @ 2..) = metadata.count("split.count") {
            return Err(unsupported(format!("it is split into {parts} files; join them with llama-gguf-split")));
        }
        Ok(Self { path: path.into(), file, metadata, unread, data_start, buffer: Vec::new() })
    }

    pub(crate) fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The sizes of a tensor that has not been read yet.
    pub(crate) fn dims(&self, name: &str) -> Option<&[usize]> {
        self.unread.get(name).map(|info| info.shape.dims())
    }

    pub(crate) fn unread_tensor(&self) -> Option<&str> {
        self.unread.keys().min().map(String::as_str)
    }

    pub(crate) fn tensor<'a>(&'a mut self, name: &str, dims: &'a [usize]) -> Result<RawTensor<'a>> {
        let info = self.unread.remove(name).ok_or_else(|| malformed(format!("it lacks the tensor `{name}`")))?;
        let kind = info.ggml_dtype;
        let found = info.shape.dims();
        if found != dims || !dims.last().is_some_and(|columns| columns.is_multiple_of(kind.block_size())) {
            return Err(malformed(format!("its {kind:?} tensor `{name}` has the sizes {found:?}, not {dims:?}")));
        }
        let length = info.shape.elem_count() / kind.block_size() * kind.type_size();
        let start = self.data_start.saturating_add(info.offset);
        if start.saturating_add(length as u64) > self.file.metadata().cannot("read", &self.path)?.len() {
            return Err(malformed(format!("{} is cut short; delete it or fetch it again", self.path.display())));
        }
        if self.buffer.len() < length {
            self.buffer = vec![0; length];
        }
        let bytes = &mut self.buffer[..length];
        self.file.seek(SeekFrom::Start(start)).and_then(|_| self.file.read_exact(bytes)).cannot("read", &self.path)?;
        Ok(RawTensor { kind, dims, bytes })
    }

    pub(crate) fn vector(&mut self, name: &str, length: usize) -> Result<Vec<f32>> {
        let tensor = self.tensor(name, &[length])?.to_candle()?;
        tensor.dequantize(&Device::Cpu).and_then(|tensor| tensor.to_vec1()).map_err(internal)
    }
}

impl RawTensor<'_> {
    pub(crate) fn to_candle(&self) -> Result<QTensor> {
        qtensor_from_ggml(self.kind, self.bytes, self.dims.to_vec(), &Device::Cpu)
            .map_err(|_| unsupported(format!("it has {:?} tensors", self.kind)))
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn q8_blocks(&self) -> Option<&[super::q8::Block]> {
        (self.kind == GgmlDType::Q8_0).then(|| bytemuck::cast_slice(self.bytes))
    }
}
