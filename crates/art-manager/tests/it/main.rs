//! The manager and its wrappers, against mocks and on a paused clock. All model output here is synthetic.

mod api_pool;
mod conformance;
mod cost;
mod embedder;
mod engine;
mod fallback;
mod local_pool;
mod prompted;
mod random;
mod retry;
mod support;
