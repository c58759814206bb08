"""A client for the sqlsandbox service. What `__all__` lists, here and in `rewards`, is stable."""

from sqlsandbox_client.clients import AsyncClient, AsyncSandbox, Client, Sandbox
from sqlsandbox_client.errors import RequestRefused, SandboxError, ServiceUnavailable
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.shapes import Execution, Plans, Validation, Verdict

__version__ = "0.1.0"
__all__ = [
    "AsyncClient",
    "AsyncSandbox",
    "Client",
    "Execution",
    "Plans",
    "RequestRefused",
    "Sandbox",
    "SandboxError",
    "ServiceUnavailable",
    "Validation",
    "Verdict",
    "extract_sql",
]
