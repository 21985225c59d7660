//! Tests of the public API. Every file, server and key in them is synthetic.

mod approval;
mod arguments;
mod calculator;
mod editing;
mod fetch;
mod previews;
mod reading;
mod registry;
mod sanitising;
mod search;
#[cfg(unix)]
mod shell;
mod support;
