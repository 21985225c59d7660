//! One module for each command.

pub(crate) mod call;
pub(crate) mod chat;
pub(crate) mod doctor;
pub(crate) mod embed;
pub(crate) mod hub;
mod import;
pub(crate) mod jobs;
pub(crate) mod mcp;
pub(crate) mod replay;
pub(crate) mod resume;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod threads;
