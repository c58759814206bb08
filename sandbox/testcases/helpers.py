"""The helpers that need no connection. They are as crude as the originals, on purpose."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from itertools import chain
from typing import Any

from dialects.errors import SqlError
from sandbox.testcases.quirks import Quirks

_ROUND_OR_BRACKET = re.compile(r"ROUND\s*\(|[(),]", re.I)


@dataclass
class ItemsRun:
    rows: Any = None
    """Those of the last item that ran."""
    errors: list[tuple[int, SqlError]] = field(default_factory=list)

    @property
    def timed_out(self) -> bool:
        return any(error.kind == "timeout" for _, error in self.errors)

    @property
    def failed(self) -> bool:
        return any(error.kind != "timeout" for _, error in self.errors)


def run_items(items: Iterable[str], query: Callable[[str], Any], quirks: Quirks) -> ItemsRun:
    run = ItemsRun()
    for index, sql in enumerate(items):
        try:
            run.rows = query(sql)
        except SqlError as error:
            run.errors.append((index, error))
            if quirks.stops_at_error:
                break
    return run


def check_sql_function_usage(sqls: Sequence[str], required_keywords: Iterable[str]) -> int:
    text = " ".join(sqls or ()).lower()
    return int(bool(sqls) and all(word.lower() in text for word in required_keywords))


def remove_distinct_words(sql_list: Iterable[str]) -> list[str]:
    return [re.sub(r"(?i)\bdistinct\b", "", sql) for sql in sql_list]


def remove_distinct_tokens(sql_list: Iterable[str]) -> list[str]:
    return [" ".join(t for t in sql.split(" ") if t.lower() != "distinct") for sql in sql_list]


def remove_comments(sql_list: Iterable[str]) -> list[str]:
    return [re.sub(r"\n\s*\n", "\n", _without_comments(sql)).strip() for sql in sql_list]


def remove_round(sql_list: Iterable[str]) -> list[str]:
    return [_without_round(sql) for sql in sql_list]


def plain_results(results: Iterable[Iterable[Any]]) -> list[tuple[Any, ...]]:
    rows = list(map(tuple, results))
    if not any(issubclass(kind, date) for kind in set(map(type, chain.from_iterable(rows)))):
        return rows
    return [tuple(map(_day, row)) for row in rows]


def rounded_results(
    results: Iterable[Iterable[Any]], decimal_places: int = 2
) -> list[tuple[Any, ...]]:
    def cell(value: Any) -> Any:
        value = _rounded(_day(value), decimal_places)
        return json.dumps(value, sort_keys=True) if isinstance(value, list | dict) else value

    return [tuple(map(cell, row)) for row in results]


def preprocess_results_dict(results: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{name: _day(value) for name, value in row.items()} for row in results]


def _day(value: Any) -> Any:
    return value.strftime("%Y-%m-%d") if isinstance(value, date) else value


def _rounded(value: Any, places: int) -> Any:
    match value:
        case Decimal():
            return value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
        case float():
            return round(value, places)
        case list() | tuple():
            return type(value)(_rounded(item, places) for item in value)
        case dict():
            return {key: _rounded(item, places) for key, item in value.items()}
    return value


def _without_comments(sql: str) -> str:
    """Quotes do not protect a comment's marks, and a last line's comment stays."""
    kept, rest = [], 0
    while (start := sql.find("/*", rest)) >= 0 and (end := sql.find("*/", start + 2)) >= 0:
        kept.append(sql[rest:start])
        rest = end + 2
    *lines, last = re.split(r"(\r|\n)", "".join(kept) + sql[rest:])
    return "".join(line.partition("--")[0] for line in lines) + last


@dataclass
class _Bracket:
    opener: str
    arguments: list[list[str]] = field(default_factory=lambda: [[]])

    def text(self) -> str:
        return self.opener + ",".join(map("".join, self.arguments))


def _without_round(sql: str) -> str:
    stack, rest = [_Bracket("")], 0
    for mark in _ROUND_OR_BRACKET.finditer(sql):
        stack[-1].arguments[-1].append(sql[rest : mark.start()])
        rest = mark.end()
        if mark[0] == ",":
            stack[-1].arguments.append([])
        elif mark[0] != ")":
            stack.append(_Bracket(mark[0]))
        elif len(stack) == 1:
            stack[0].arguments[-1].append(")")
        else:
            closed = stack.pop()
            first = "".join(closed.arguments[0]).strip()
            stack[-1].arguments[-1].append(closed.text() + ")" if closed.opener == "(" else first)
    return "".join(bracket.text() for bracket in stack) + sql[rest:]
