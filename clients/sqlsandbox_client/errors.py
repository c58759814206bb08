"""What the client raises. SQL that fails is an answer, and raises nothing."""


class SandboxError(Exception):
    """`status` is the HTTP status, if the service answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RequestRefused(SandboxError):
    """The request is at fault, and would be refused again."""


class ServiceUnavailable(SandboxError):
    """The service is down, full or missing an engine, and retries did not help."""


class UsageError(Exception):
    """A command cannot go on. The message says what to do."""
