//! The routes, called in process with a scripted model. `cargo xtask e2e` has the real clients.

mod access;
mod chats;
mod limits;
mod openapi;
mod privacy;
mod support;
