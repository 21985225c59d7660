//! Starts an MCP server, lists its tools and calls one.
//!
//! `cargo run -p art-mcp --example call_mcp_tool -- TOOL ARGUMENTS_AS_JSON COMMAND [ARG...]`

use art_core::{ToolCall, ToolContext};
use art_mcp::McpServer;
use art_tools::ToolRegistry;

#[tokio::main(flavor = "current_thread")]
async fn main() -> art_core::Result<()> {
    let mut words = std::env::args().skip(1);
    let [tool, arguments, command] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let connection = McpServer::stdio("server", command).with_args(words).connect().await?;
    let registry = ToolRegistry::new();
    for tool in connection.tools() {
        eprintln!("{}", tool.spec().name);
        registry.register(tool)?;
    }
    let output = registry
        .call(&ToolCall::new(format!("server__{tool}"), arguments), &ToolContext::new().with_autonomous(false))
        .await;
    println!("{}", output.render());
    connection.close().await;
    Ok(())
}
