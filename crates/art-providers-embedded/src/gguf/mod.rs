//! GGUF, the one format that models are loaded from.

pub(crate) mod q8;
mod read;
mod write;

pub(crate) use read::{GgufFile, Metadata, RawTensor};
pub(crate) use write::{ALIGNMENT, TensorHeader, header};

// Metadata that the conversion writes and the loader reads.
pub(crate) const CHAT_TEMPLATE: &str = "tokenizer.chat_template";
pub(crate) const TOKENIZER_JSON: &str = "tokenizer.huggingface.json";
pub(crate) const BOS_TOKEN: &str = "tokenizer.ggml.bos_token_id";
pub(crate) const EOS_TOKEN: &str = "tokenizer.ggml.eos_token_id";
pub(crate) const END_TOKENS: &str = "tokenizer.ggml.eos_token_ids";
