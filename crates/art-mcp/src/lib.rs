//! MCP servers as ART tools.
