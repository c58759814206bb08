"""A client for the sqlsandbox service. What `__all__` lists, here and in `rewards`, is stable."""

from sqlsandbox_client.clients import AsyncClient, AsyncSandbox, Client, Sandbox
from sqlsandbox_client.episodes import AsyncEpisode, Episode, Step
from sqlsandbox_client.errors import RequestRefused, SandboxError, ServiceUnavailable
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.rewards.weights import Weights
from sqlsandbox_client.shapes import Execution, Plans, Validation, Verdict, Vote

__version__ = "0.1.0"
__all__ = [
    "AsyncClient",
    "AsyncEpisode",
    "AsyncSandbox",
    "Client",
    "Episode",
    "Execution",
    "Plans",
    "RequestRefused",
    "Sandbox",
    "SandboxError",
    "ServiceUnavailable",
    "Step",
    "Validation",
    "Verdict",
    "Vote",
    "Weights",
    "extract_sql",
]
