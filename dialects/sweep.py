"""Every kind of statement and function that an engine has. Each folder's `sweep.py` has `SWEEP`.

They run on the database of `dialects.probes`, under a task's login. Most are meant to be refused.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module

from dialects.errors import SqlError
from dialects.probes import Change
from dialects.values import Row

Ask = Callable[[str], list[Row]]


@dataclass(frozen=True, kw_only=True)
class Sweep:
    scripts: tuple[str, ...]
    """Each runs on a copy of its own, one statement a line, whatever fails."""
    listed: Callable[[Ask], Iterable[str]] = lambda ask: ()
    """One more script, from the engine's own list of functions or settings."""
    kinds: Callable[[Ask], set[str]] = lambda ask: set()
    """The engine's own list of statements."""
    kinds_run: Callable[[Ask, Sequence[str]], set[str]] = lambda ask, statements: set()
    """Of those, what a session has run. It is given the statements that could be parsed."""

    server_rights: str | None = None
    """Lists the login's privileges over the whole server. With any, the sweep would do harm."""
    task_state: tuple[str, ...]
    """Queries that show a task all that is not in its tables."""
    server_state: tuple[str, ...] = ()
    """Queries that show the administrator all that is not in a copy."""
    claims: tuple[Change, ...] = ()
    """Each takes or shows something by a name that the whole server might share."""


def sweep_of(dialect: str) -> Sweep:
    sweep: Sweep = import_module(f"dialects.{dialect}.sweep").SWEEP
    return sweep


def openings(ask: Ask, keywords: Iterable[str], verbs: Iterable[str] = ()) -> set[str]:
    """How a statement can start, by a grammar whose errors name the first token that it refused."""

    def opens(words: str) -> bool:
        try:
            ask(f"{words} ]")
        except SqlError as error:
            return 'near "]"' in error.message
        return True

    keywords = [word.upper() for word in keywords]
    return set(filter(opens, [*keywords, *(f"{v} {word}" for v in verbs for word in keywords)]))


def openings_run(ask: Ask, statements: Sequence[str]) -> set[str]:
    return {" ".join(sql.split()[:count]) for sql in statements for count in (1, 2)}
