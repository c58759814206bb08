"""Serves the tools over the Model Context Protocol."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sqlsandbox_client.errors import SandboxError, UsageError
from sqlsandbox_client.text import clipped


def build_server(tools: Sequence[Callable[..., str]], longest_output: int) -> MCPServer:
    server = MCPServer("sqlsandbox", log_level="WARNING")
    for tool in tools:
        server.add_tool(_for_a_model(tool, longest_output), structured_output=False)
    return server


def _for_a_model(tool: Callable[..., str], longest_output: int) -> Callable[..., str]:
    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            text = tool(**arguments).encode(errors="replace").decode()
        except (SandboxError, UsageError) as error:
            raise ToolError(str(error)) from None  # the only kind whose message a model sees
        return clipped(text, longest_output, " Ask for less.")

    return call
