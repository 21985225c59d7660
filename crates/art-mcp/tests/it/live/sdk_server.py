"""A streamable HTTP server made with the official SDK. It prints the loopback port that it listens on."""

import socket

import uvicorn

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # Version 1 of the SDK.
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("arithmetic")


@server.tool()
def divide(dividend: int, divisor: int) -> int:
    """Divides whole numbers."""
    return dividend // divisor


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(sockets=[listener])
