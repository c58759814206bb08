"""A task's checks: SQL that runs after the answer, with the rows or the error that it must give."""

import json
import re
from collections import deque
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import partial
from itertools import chain
from typing import Any

from dialects.analysis import Query
from dialects.base import Dialect
from dialects.objects import HIDES_A_BUILT_IN
from dialects.results import Column, Result, converted
from dialects.values import Json, Row, to_json
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, Script, ScriptFailed
from sandbox.copies.task_copy import TaskCopy
from sandbox.grading.compare import results
from sandbox.grading.compare.cells import NUMBERS
from sandbox.grading.compare.ordering import Ordering
from sandbox.grading.compare.texts import dates_from_text
from sandbox.grading.task import Check, Task
from sandbox.grading.verdict import TestOutcome

_ROWS_SHOWN = 5
_LONGEST_SHOWN = 500
_OF_A_SESSION = r"\b(temp|temporary|pg_temp\w*|search_path|set_config|use|attach|set\s+schema)\b"
_MAY_HIDE_TABLES = re.compile(rf"{_OF_A_SESSION}|\bexecute\b", re.I)
_SHAPES_A_SESSION = re.compile(rf"{_OF_A_SESSION}|^\s*(set|pragma|prepare)\b", re.I)


def run_checks(task: Task, database: Database, answer: Outcome) -> list[TestOutcome]:
    """Each starts from the state that the answer left.

    A temporary table or a search path can hide the stored tables. So after an answer that may have
    made one, they must pass in a new session too, unless the task's own SQL relies on its session.
    """
    found = _run_all(task, database, answer, in_new_session=False)
    if any(each.status != "passed" for each in found):
        return found
    if hidden := _hidden_functions(task, answer):
        message = f"the answer hides the built-in function {hidden[0]} from the checks"
        return [TestOutcome(each.name, "failed", message) for each in found]
    if not any(map(_MAY_HIDE_TABLES.search, answer.script.items)):
        return found
    own = database.statements((*database.setup.sql, *task.gold_sql, *chain(*task.right_answers)))
    if any(map(_SHAPES_A_SESSION.search, own)):
        return found
    return _run_all(task, database, answer, in_new_session=True)


def _hidden_functions(task: Task, answer: Outcome) -> list[str]:
    """Those that the answer's own macros hide, and that no right answer defines."""
    if not (made := answer.changes):
        return []
    models = " ".join(chain(task.gold_sql, *task.right_answers))
    return [
        each.name
        for each in made.after.objects
        if each.get(HIDES_A_BUILT_IN)
        and each not in made.before.objects
        and not re.search(rf"(?i)\b(macro|function)\s+\S*{re.escape(each.name)}\b", models)
    ]


def _run_all(
    task: Task, database: Database, answer: Outcome, *, in_new_session: bool
) -> list[TestOutcome]:
    """A check that may have written costs a new copy: a rollback would restore no sequence, and
    would keep a deferred constraint from being checked."""
    # With no right answer to go by, the task may be to make a temporary object.
    is_lenient = in_new_session and not (task.gold_sql or task.right_answers)
    waiting, found = deque(enumerate(task.checks, 1)), []
    while waiting:
        with database.after(answer) as copy:
            if in_new_session and copy.is_private:
                copy.stop_remembering()
                copy.connection.disconnect()
            with database.notes.running("pred"):
                token = copy.connection.change_token()
            while waiting:
                number, check = waiting.popleft()
                database.renew_time()
                with database.notes.apart():
                    name = f"check_{number}"
                    found.append(_run(name, check, task, copy, may_lack_objects=is_lenient))
                if found[-1].status != "passed" or check.error or _has_changed(copy, token):
                    break
    return found


def _has_changed(copy: TaskCopy, token: object) -> bool:
    with suppress(ScriptFailed), copy.notes.running("test"):
        return copy.connection.change_token() != token
    return True


def _run(
    name: str, check: Check, task: Task, copy: TaskCopy, *, may_lack_objects: bool
) -> TestOutcome:
    statements = [sql for item in check.sql for sql in copy.dialect.split(item)]
    try:
        result, index = copy.run_script(Script(check.sql, "test", task.timeout_s))
    except ScriptFailed as failure:
        error = failure.error
        # An earlier statement only prepares, so its error shows nothing about the last.
        if error.kind == check.error and error.statement == len(statements) - 1:
            return TestOutcome(name, "passed")
        if may_lack_objects and error.kind == "undefined_object":
            return TestOutcome(name, "passed")
        place = f"its statement {(error.statement or 0) + 1}" if len(statements) > 1 else "it"
        cause = error.message.strip().partition("\n")[0]
        message = f"{place} gave an error of kind {error.kind}: {cause}"
        return TestOutcome(name, "timeout" if error.kind == "timeout" else "failed", message)
    if check.rows is None:
        return TestOutcome(
            name, "failed", f"it should give an error of kind {check.error}, and ran"
        )
    if _has_rows(result, check.rows, Query.of(statements[index], copy.dialect), task):
        return TestOutcome(name, "passed")
    given, wanted = (_shown(rows, copy.dialect) for rows in (result.rows, check.rows))
    return TestOutcome(name, "failed", f"it gave {given}, and should give {wanted}")


def _has_rows(result: Result, rows: list[list[Any]], query: Query, task: Task) -> bool:
    if not (rows and result.rows):
        return not (rows or result.rows)
    dialect = query.dialect
    given = results.with_widths(result, dialect)
    wanted = Result((Column("", ""),) * len(rows[0]), list(map(tuple, rows)))
    if len(rows[0]) != len(given.rows[0]):
        return False
    wanted = dates_from_text(wanted, given)
    columns = enumerate(zip(*result.rows, strict=True))
    likes = {n: next((cell for cell in cells if cell is not None), None) for n, cells in columns}
    readers = {n: partial(_read_as, like, dialect) for n, like in likes.items()}
    wanted = replace(wanted, rows=converted(wanted.rows, readers))
    given = replace(given, rows=_as_spelt_in(wanted.rows, given.rows, dialect))

    def ordering() -> Ordering | None:
        return None if query.sorting and not query.sorting.keys else Ordering(wanted.rows)

    rules = {"column_order": True, "duplicates": True, "order": "auto"}
    return results.compare(wanted, given, task.options.model_copy(update=rules), ordering).passed


def _read_as(like: Any, dialect: Dialect, cell: Any) -> Any:
    """JSON has no exact decimals, and a document may be given as itself or as its text."""
    if isinstance(like, Json):
        return Json(cell if isinstance(cell, str) else json.dumps(cell))
    if type(like) in NUMBERS and type(cell) in (str, float):
        with suppress(InvalidOperation, ValueError):
            return float(cell) if isinstance(like, float) else Decimal(str(cell))
    return to_json(cell, dialect.float_names) if isinstance(like, list | dict) else cell


def _as_spelt_in(wanted: list[Row], given: list[Row], dialect: Dialect) -> list[Row]:
    """What JSON has no type for, such as bytes or an interval, is compared as the API spells it."""
    spell = partial(to_json, float_names=dialect.float_names)
    columns = enumerate(zip(*wanted, strict=True))
    spelt = (n for n, cells in columns if any(isinstance(c, str | list | dict) for c in cells))
    return converted(given, dict.fromkeys(spelt, spell))


def _shown(rows: list[Any], dialect: Dialect) -> str:
    text = json.dumps(to_json(rows[:_ROWS_SHOWN], dialect.float_names), ensure_ascii=False)
    more = f" and {len(rows) - _ROWS_SHOWN:,} more" if len(rows) > _ROWS_SHOWN else ""
    return f"{text:.{_LONGEST_SHOWN}}{more}" if rows else "no rows"
