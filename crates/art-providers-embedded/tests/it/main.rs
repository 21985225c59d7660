//! Integration tests: a synthetic model with random weights, a hub on a loopback server, and a small real model.

mod calls;
#[cfg(feature = "constrained")]
mod constrained;
mod embedding;
mod hub;
mod live;
mod loading;
mod preambles;
mod real_model;
mod reference;
mod tiny;
