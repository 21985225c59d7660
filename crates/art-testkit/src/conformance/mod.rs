//! Suites that every implementation of a port passes.
//!
//! Call one from a test. It runs all its checks, then panics with the name and the finding of each that failed.
//!
//! | You wrote | Run |
//! |---|---|
//! | An adapter that speaks HTTP | [`adapter`] |
//! | An adapter for a model that cannot be scripted | [`unscripted`] |
//! | An adapter around another adapter | [`wrapper`] |
//! | An engine, or an engine around another | [`engine`] |
//! | A store | [`journal`] |

mod journal;
mod model;
mod report;

pub use journal::journal;
pub use model::{adapter, engine, unscripted, wrapper};
