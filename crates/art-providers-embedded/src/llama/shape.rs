//! The sizes of a Llama model.

use art_core::Result;
use candle_core::quantized::gguf_file::Value;

use crate::{
    error::{malformed, other_architecture, unsupported},
    gguf::{Metadata, q8::BLOCK},
};

const MAX_LAYERS: usize = 1024;
const MAX_DIMENSION: usize = 1 << 24;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shape {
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
        match metadata.text("general.architecture") {
            Some("llama") => {}
            other => return Err(other_architecture(other.unwrap_or("unnamed"))),
        }
        if metadata.count("llama.expert_count").is_some_and(|experts| experts > 1) {
            return Err(other_architecture("llama with a mixture of experts"));
        }
        let required = |key: &str| metadata.count(key).ok_or_else(|| malformed(format!("it does not state `{key}`")));
        let (width, heads) = (required("llama.embedding_length")?, required("llama.attention.head_count")?);
        let shape = Self {
            layers: required("llama.block_count")?,
            width,
            feed_forward: required("llama.feed_forward_length")?,
            heads,
            kv_heads: metadata.count("llama.attention.head_count_kv").unwrap_or(heads),
            head_size: metadata.count("llama.attention.key_length").unwrap_or(width / heads.max(1)),
            vocabulary,
            context: required("llama.context_length")?,
            norm_epsilon: metadata.float("llama.attention.layer_norm_rms_epsilon").unwrap_or(1e-5),
            rope_base: metadata.float("llama.rope.freq_base").unwrap_or(10_000.0),
        };
        if metadata.count("llama.rope.dimension_count").is_some_and(|rotated| rotated != shape.head_size) {
            return Err(unsupported("it rotates only a part of each attention head"));
        }
        shape.checked()
    }

    pub(crate) fn to_gguf(&self) -> Vec<(&'static str, Value)> {
        let count = |value: usize| Value::U32(value as u32);
        vec![
            ("general.architecture", Value::String("llama".into())),
            ("llama.block_count", count(self.layers)),
            ("llama.embedding_length", count(self.width)),
            ("llama.feed_forward_length", count(self.feed_forward)),
            ("llama.attention.head_count", count(self.heads)),
            ("llama.attention.head_count_kv", count(self.kv_heads)),
            ("llama.attention.key_length", count(self.head_size)),
            ("llama.attention.value_length", count(self.head_size)),
            ("llama.rope.dimension_count", count(self.head_size)),
            ("llama.vocab_size", count(self.vocabulary)),
            ("llama.context_length", count(self.context)),
            ("llama.attention.layer_norm_rms_epsilon", Value::F32(self.norm_epsilon)),
            ("llama.rope.freq_base", Value::F32(self.rope_base)),
        ]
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
