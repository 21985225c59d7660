"""A streamable HTTP server made with the official SDK. It prints the loopback port that it listens on."""

import socket
from typing import Annotated

import uvicorn
from pydantic import BaseModel

try:
    from mcp.server.mcpserver import Elicit, MCPServer, Resolve
except ImportError:  # Version 1 of the SDK.
    from mcp.server.fastmcp import Context, FastMCP as MCPServer

    Resolve = None

server = MCPServer("arithmetic")


@server.tool()
def divide(dividend: int, divisor: int) -> int:
    """Divides whole numbers."""
    return dividend // divisor


class Choice(BaseModel):
    number: int


if Resolve:

    def choose() -> Elicit[Choice]:
        return Elicit("Which number?", Choice)

    @server.tool()
    def double(choice: Annotated[Choice, Resolve(choose)]) -> int:
        return 2 * choice.number

else:

    @server.tool()
    async def double(context: Context) -> int:
        return 2 * (await context.elicit("Which number?", Choice)).data.number


@server.resource("square://{number}")
def square(number: int) -> str:
    return str(number * number)


@server.prompt()
def explain(topic: str) -> str:
    return f"Explain {topic}."


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(sockets=[listener])
