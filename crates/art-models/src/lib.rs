//! What is known of each model, as data: the options that it takes, its limits and its [prices](pricing).
//!
//! An adapter finds its [`Model`] once, when it is built, and has it [fit](Model::fit) each call. A model that is not
//! known gets what the caller asked for.
//!
//! ```
//! use art_core::{CallOptions, ModelParams, ProviderConfig};
//! use art_models::{Host, Model};
//!
//! let config = ProviderConfig::new("openai", "gpt-5-mini");
//! let model = Model::find(Host::OpenAi, &config)?;
//! assert_eq!(model.context_window(), Some(272_000));
//!
//! let options = CallOptions::new("thread-1", config).with_params(ModelParams::new().with_temperature(0.2));
//! let (fitted, warnings) = model.fit(&options);
//! assert_eq!((fitted.params().temperature, warnings.len()), (None, 1));
//! # Ok::<(), art_core::Error>(())
//! ```
//!
//! The limits and prices come from genai-prices and LiteLLM, both under the MIT licence; `data/NOTICE` has their versions and the
//! date. The rules follow the vendors' SDKs and pydantic-ai's profiles.

mod attachments;
mod cache;
mod fit;
mod host;
mod level;
mod limits;
mod model;
mod overrides;
mod prices;
mod rules;
#[doc(hidden)]
pub mod thinking;

pub use cache::PromptCache;
pub use host::Host;
pub use level::Level;
pub use model::{Model, ReasoningWithTools, Sampling};
pub use overrides::ModelOverride;
pub use prices::{Price, Seller, pricing};
