"""What a dialect may raise. Anything else that escapes from one is a bug."""

from typing import Literal

ErrorKind = Literal[
    "syntax",
    "undefined_object",
    "permission",
    "constraint",
    "data",
    "timeout",
    "limit",
    "no_sql",
    "not_comparable",
    "other",
]


class SqlError(Exception):
    """The engine refused a statement. `code` is the engine's own. The session is still usable."""

    def __init__(self, kind: ErrorKind, message: str, code: str | None = None) -> None:
        super().__init__(kind, message, code)
        self.kind = kind
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return self.message


class NeedsPrivateCopy(Exception):
    """A reader cannot answer exactly as a private copy would: start again on one."""


class ConnectionLost(Exception):
    """The session is gone, by the statement's doing or not."""


class EngineUnavailable(Exception):
    """The engine or its driver is missing or will not start. The message says how to get it."""

    code: str | None = None
    """The engine's own, if it refused a statement of ours."""


class NoRoom(Exception):
    """The engine cannot hold another copy until one is given back."""


class LoadError(Exception):
    """A template's source is at fault."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"


class StartAgain(Exception):
    """A loader has emptied itself, and must be given the whole source again."""


def several_databases(file: str, db_id: str, names: list[str]) -> LoadError:
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    cause = f"it holds {len(names)} databases ({listed}), and none is named {db_id}"
    return LoadError(file, None, f"{cause}; give it the db_id of the one that you want")


ROWS_FROM_A_FILE = "remove it, and put the rows beside the script as <table>.csv with a header"


def unfinished_transaction(file: str) -> LoadError:
    return LoadError(file, None, "it ends inside a transaction; is the file cut short?")


class ToolError(Exception):
    """A program that ran beside a server failed. The message is what it printed."""
