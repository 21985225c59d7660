//! Naming a model, and the ports through which it is called.

mod config;
mod embedding;
mod options;
mod ports;

pub use config::{ProviderConfig, Signature};
pub use embedding::{BatchLimits, EmbedOptions, EmbedTask, EmbeddingAdapter, Embeddings};
pub use options::AdapterOptions;
pub use ports::{AdapterFactory, Lease, ProviderAdapter, ProviderManager, ReasoningEngine};
