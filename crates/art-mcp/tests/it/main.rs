//! Tests of the public API. The servers are synthetic, except in `live`.

mod http;
mod lists;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod memory;
mod oauth;
mod protected;
#[cfg(unix)]
mod questions;
#[cfg(unix)]
mod results;
mod site;
#[cfg(unix)]
mod stdio;
mod support;
