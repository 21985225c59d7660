//! The rules that art-core's types hold by themselves.

mod config;
mod cost;
mod messages;
mod promises;
mod records;
mod streams;
mod tools;
