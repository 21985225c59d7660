//! Tests of the public API. The servers are synthetic, except in `live`.

mod http;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod stdio;
mod support;
