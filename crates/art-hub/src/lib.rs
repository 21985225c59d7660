//! ART's diagnostics web page: every worker, job and run in a browser.
//!
//! [`Hub`] serves the pages and their JSON. [`Monitor`] serves only `/healthz` and `/metrics`, for a worker. Both listen
//! on loopback unless their [`Access`] has a token.
//!
//! ```no_run
//! use art_core::{CancelToken, journal::MemoryJournal};
//! use art_hub::{Access, Hub};
//!
//! # async fn example() -> art_core::Result<()> {
//! let hub = Hub::new().with_journal("local", MemoryJournal::new());
//! let server = hub.bind(([127, 0, 0, 1], 7878).into(), Access::new()).await?;
//! println!("http://{}", server.address());
//! server.serve(&CancelToken::new()).await
//! # }
//! ```

mod access;
mod assets;
mod excerpt;
mod health;
mod hub;
mod links;
mod login;
mod metrics;
mod monitor;
mod overview;
mod paging;
mod queue;
mod redact;
mod respond;
mod server;
mod text;
mod threads;

pub use access::Access;
pub use hub::Hub;
pub use metrics::Metrics;
pub use monitor::Monitor;
pub use server::Server;
