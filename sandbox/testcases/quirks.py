"""Where BIRD-CRITIC's five evaluators differ from one another."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Quirks:
    stops_at_error: bool = True
    returns_message: bool = False
    """`execute_queries` returns it as a fourth value."""
    extra_arguments: tuple[str, ...] = ()
    """Those of `execute_queries` after `section_title`."""
    rows_type: type = list
    no_result: Any = None
    row_cap: int | None = 10_000
    ex_base_ignores_errors: bool = False
    """It compares the rows of the last items that did run."""
    rounds: bool = False
    """The helpers are LiveSQLBench's: they round, and take `conditions`."""
    default_test: bool = False
    """For a task without tests."""
    default_test_category: str | None = None
    """Tasks of this category get it in place of their own."""
    swaps_for_efficiency: bool = True
    driver: str | None = None
    """A module of the standard library whose errors a test may catch."""
    fetch_needs_a_result: bool = True
    honest: bool = False
    """Under `strict`, the `remove_*` helpers change nothing, and a test may not return False."""

    @staticmethod
    def of(dialect: str) -> "Quirks":
        return _BY_DIALECT.get(dialect, _POSTGRESQL)


_POSTGRESQL = Quirks()
_SQL_SERVER = Quirks(stops_at_error=False, extra_arguments=("is_solution", "as_dict"), row_cap=None)
_BY_DIALECT = {
    "mysql": Quirks(
        stops_at_error=False,
        returns_message=True,
        extra_arguments=("is_solution",),
        rows_type=tuple,
        no_result=(),
        ex_base_ignores_errors=True,
        fetch_needs_a_result=False,
    ),
    "sqlserver": _SQL_SERVER,
    "oracle": replace(_SQL_SERVER, returns_message=True),
    "sqlite": Quirks(
        extra_arguments=("return_error",),
        no_result=[],
        rounds=True,
        default_test=True,
        swaps_for_efficiency=False,
        driver="sqlite3",
        fetch_needs_a_result=False,
    ),
}
