//! A language model inside the process, for ART. It needs no key and no server, and runs on the CPU.
//!
//! ```no_run
//! use art_core::{CallOptions, ProviderAdapter, ProviderConfig};
//! use art_providers_embedded::{EmbeddedFactory, Progress, RECOMMENDED_MODEL};
//!
//! # async fn ask() -> art_core::Result<()> {
//! let factory = EmbeddedFactory::new().with_progress(|progress| {
//!     if let Progress::DownloadPlanned { model, total_bytes, .. } = progress {
//!         eprintln!("downloading {model} ({} MB)", total_bytes / 1_000_000);
//!     }
//! });
//! let config = ProviderConfig::new("embedded", RECOMMENDED_MODEL);
//! let model = factory.load(&config).await?;
//! let reply = model.call(&"Name a colour.".into(), &CallOptions::new("thread-1", config)).await?.reply().await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! The adapter offers tools through the model's own chat template. Where that takes none, the provider manager offers
//! them through text. With the cargo feature `constrained`, calls and typed output always fit their schemas. The factory
//! also loads embedding models, such as [`DEFAULT_EMBEDDING_MODEL`].

mod adapter;
mod blocking;
mod coach;
mod convert;
mod embedding;
mod engine;
mod error;
mod factory;
mod gguf;
#[cfg(feature = "constrained")]
mod grammar;
#[cfg(not(feature = "constrained"))]
#[path = "no_grammar.rs"]
mod grammar;
mod hub;
mod llama;
mod math;
mod preambles;
mod progress;
mod request;
mod sampler;
mod source;
mod text;

pub use adapter::EmbeddedAdapter;
pub use factory::EmbeddedFactory;
pub use progress::Progress;

/// The best model that has been measured here: open, ungated and trained to call tools. It is a 6.2 GB download.
/// [`EmbeddedFactory::default_model`] chooses between it and [`DEFAULT_MODEL`].
pub const RECOMMENDED_MODEL: &str = "HuggingFaceTB/SmolLM3-3B";

/// The first release's default: a 3.4 GB download, and much weaker than [`RECOMMENDED_MODEL`].
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// The embedding model to use when none is named. It reads 256 tokens of English, gives 384 dimensions, and is a 91 MB
/// download.
pub const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
