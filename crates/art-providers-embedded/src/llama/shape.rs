//! The sizes of a Llama model.

use art_core::Result;
use candle_core::quantized::gguf_file::Value;

use crate::{
    error::{malformed, other_architecture, unsupported},
    gguf::{Metadata, q8::BLOCK},
};

const ARCHITECTURE: &str = "general.architecture";
const MAX_LAYERS: usize = 1024;
const MAX_DIMENSION: usize = 1 << 24;

/// Llama, and the models that differ from it only a little.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Architecture {
    Llama,
    SmolLm3,
}

impl Architecture {
    pub(crate) fn named(name: Option<&str>) -> Result<Self> {
        let known = [Self::Llama, Self::SmolLm3].into_iter().find(|known| Some(known.name()) == name);
        known.ok_or_else(|| other_architecture(name.unwrap_or("unnamed")))
    }

    /// As `config.json` and GGUF files spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Llama => "llama",
            Self::SmolLm3 => "smollm3",
        }
    }

    /// A GGUF file states each size under the architecture's name.
    pub(crate) fn key(self, size: &str) -> String {
        format!("{}.{size}", self.name())
    }

    /// Whether a layer has rotary position embeddings. SmolLM3 leaves them out of every fourth.
    pub(crate) fn rotates(self, layer: usize) -> bool {
        self == Self::Llama || layer % 4 != 3
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shape {
    pub(crate) architecture: Architecture,
    pub(crate) layers: usize,
    pub(crate) width: usize,
    pub(crate) feed_forward: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) head_size: usize,
    pub(crate) vocabulary: usize,
    pub(crate) context: usize,
    pub(crate) norm_epsilon: f32,
    pub(crate) rope_base: f32,
}

impl Shape {
    pub(crate) fn from_gguf(metadata: &Metadata, vocabulary: usize) -> Result<Self> {
        let architecture = Architecture::named(metadata.text(ARCHITECTURE))?;
        let count = |size: &str| metadata.count(&architecture.key(size));
        let float = |size: &str| metadata.float(&architecture.key(size));
        let required = |size: &str| {
            count(size).ok_or_else(|| malformed(format!("it does not state `{}`", architecture.key(size))))
        };
        if count("expert_count").is_some_and(|experts| experts > 1) {
            return Err(other_architecture("llama with a mixture of experts"));
        }
        let width = required("embedding_length")?;
        let heads = required("attention.head_count")?;
        let shape = Self {
            architecture,
            layers: required("block_count")?,
            width,
            feed_forward: required("feed_forward_length")?,
            heads,
            kv_heads: count("attention.head_count_kv").unwrap_or(heads),
            head_size: count("attention.key_length").unwrap_or(width / heads.max(1)),
            vocabulary,
            context: required("context_length")?,
            norm_epsilon: float("attention.layer_norm_rms_epsilon").unwrap_or(1e-5),
            rope_base: float("rope.freq_base").unwrap_or(10_000.0),
        };
        if count("rope.dimension_count").is_some_and(|rotated| rotated != shape.head_size) {
            return Err(unsupported("it rotates only a part of each attention head"));
        }
        shape.checked()
    }

    pub(crate) fn to_gguf(&self) -> Vec<(String, Value)> {
        let count = |value: usize| Value::U32(value as u32);
        let sizes = [
            ("block_count", count(self.layers)),
            ("embedding_length", count(self.width)),
            ("feed_forward_length", count(self.feed_forward)),
            ("attention.head_count", count(self.heads)),
            ("attention.head_count_kv", count(self.kv_heads)),
            ("attention.key_length", count(self.head_size)),
            ("attention.value_length", count(self.head_size)),
            ("rope.dimension_count", count(self.head_size)),
            ("vocab_size", count(self.vocabulary)),
            ("context_length", count(self.context)),
            ("attention.layer_norm_rms_epsilon", Value::F32(self.norm_epsilon)),
            ("rope.freq_base", Value::F32(self.rope_base)),
        ];
        let mut metadata = vec![(ARCHITECTURE.to_owned(), Value::String(self.architecture.name().into()))];
        metadata.extend(sizes.map(|(size, value)| (self.architecture.key(size), value)));
        metadata
    }

    /// Refuses sizes that the arithmetic cannot work with.
    pub(crate) fn checked(self) -> Result<Self> {
        let query = self.heads.saturating_mul(self.head_size);
        let sizes = [self.width, self.feed_forward, query, self.kv_heads, self.vocabulary, self.context];
        let sound = (1..=MAX_LAYERS).contains(&self.layers)
            && sizes.iter().all(|size| (1..=MAX_DIMENSION).contains(size))
            && self.heads.is_multiple_of(self.kv_heads)
            && self.head_size.is_multiple_of(2);
        if !sound {
            return Err(malformed(format!("its sizes are impossible: {self:?}")));
        }
        match [self.width, self.feed_forward, query].iter().find(|size| !size.is_multiple_of(BLOCK)) {
            Some(size) => Err(unsupported(format!("a layer is {size} wide, which is not a multiple of {BLOCK}"))),
            None => Ok(self),
        }
    }

    pub(crate) fn query_width(&self) -> usize {
        self.heads * self.head_size
    }

    pub(crate) fn kv_width(&self) -> usize {
        self.kv_heads * self.head_size
    }
}
