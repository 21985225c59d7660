//! Calls one built-in tool in the current directory and prints what a model would read.
//!
//! `cargo run -p art-tools --example call_tool -- read_file '{"path": "Cargo.toml", "limit": 5}'`

use std::process::ExitCode;

use art_core::{ToolCall, ToolContext};
use art_tools::Builtins;

#[tokio::main(flavor = "current_thread")]
async fn main() -> art_core::Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let call = ToolCall::new(arguments.next().unwrap_or_default(), arguments.next().unwrap_or_default());
    let output = Builtins::new().registry([call.name()])?.call(&call, &ToolContext::new().with_autonomous(false)).await;
    println!("{}", output.render());
    Ok(if output.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
