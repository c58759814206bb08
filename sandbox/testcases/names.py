"""The names that a test can use without an import."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from sandbox.testcases import helpers
from sandbox.testcases.proxies import Ask, Connection, driver_error
from sandbox.testcases.quirks import Quirks

_ENGINES = ("postgresql", "mysql", "sqlserver", "oracle", "sqlite")


class _Remote:
    """The helpers that use the task's connection. A test may pass any `db_name` or `conn`."""

    def __init__(self, ask: Ask, connection: Connection) -> None:
        self._ask = ask
        self._connection = connection
        self._quirks = connection.quirks

    def execute_queries(
        self,
        queries: Any,
        db_name: Any = None,
        conn: Any = None,
        logger: Any = None,
        section_title: str = "",
        *more: Any,
        **options: Any,
    ) -> tuple[Any, ...]:
        quirks = self._quirks
        options |= dict(zip(quirks.extra_arguments, more, strict=False))
        as_dict = bool(options.get("as_dict"))
        run = helpers.run_items(
            _items(queries), lambda sql: self._ask("query", sql, as_dict), quirks
        )
        counts = bool(options.get("is_solution", True))
        outcome = (run.rows, counts and run.failed, counts and run.timed_out)
        if quirks.returns_message or options.get("return_error"):
            return *outcome, "".join(f"\n {driver_error(error, quirks)}" for _, error in run.errors)
        return outcome

    def perform_query(
        self, query: str, db_name: Any = None, conn: Any = None, as_dict: Any = False, **_: Any
    ) -> tuple[Any, Connection]:
        return self._connection.ask("query", query, as_dict is True), self._connection

    def ex_base(
        self,
        pred_sqls: Any,
        sol_sqls: Any,
        db_name: Any = None,
        conn: Any = None,
        conditions: Any = None,
        **_: Any,
    ) -> Any:
        ordered = isinstance(conditions, dict) and bool(conditions.get("order"))
        return self._ask("ex_base", _items(pred_sqls), _items(sol_sqls), ordered, False)

    def ex_base_dict(self, pred_sqls: Any, sol_sqls: Any, *_: Any, **__: Any) -> Any:
        return self._ask("ex_base", _items(pred_sqls), _items(sol_sqls), False, True)

    def compare_plans(self, old_sqls: Any, sol_sqls: Any, *_: Any, **__: Any) -> Any:
        return self._ask("is_cheaper", _items(old_sqls), _items(sol_sqls))


def given_names(ask: Ask, connection: Connection) -> dict[str, Any]:
    remote = _Remote(ask, connection)
    return {
        "date": date,
        "execute_queries": remote.execute_queries,
        **{f"perform_query_on_{engine}_databases": remote.perform_query for engine in _ENGINES},
        "ex_base": remote.ex_base,
        "ex_base_dict": remote.ex_base_dict,
        "performance_compare_by_qep": remote.compare_plans,
        "performance_compare_by_execution_plan": remote.compare_plans,
        "check_sql_function_usage": helpers.check_sql_function_usage,
        "preprocess_results_dict": helpers.preprocess_results_dict,
        **text_helpers(connection.quirks),
    }


def text_helpers(quirks: Quirks) -> dict[str, Any]:
    """Those that depend on the profile."""
    rounds = quirks.rounds
    removers = {
        "remove_comments": helpers.remove_comments,
        "remove_distinct": helpers.remove_distinct_tokens
        if rounds
        else helpers.remove_distinct_words,
        "remove_round": helpers.remove_round,
    }
    return {
        "preprocess_results": helpers.rounded_results if rounds else helpers.plain_results,
        **(dict.fromkeys(removers, _unchanged) if quirks.honest else removers),
    }


def _unchanged(sql_list: Iterable[str]) -> list[str]:
    return list(sql_list)


def _items(queries: Any) -> list[str]:
    return [queries] if isinstance(queries, str) else list(queries or ())
