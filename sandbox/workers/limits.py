"""Refuses a request that is past a limit, before any work is spent on it."""

from functools import cache

from sandbox.confine.support import why_unconfined
from sandbox.grading.task import InvalidTask, Request
from sandbox.settings import Settings

_LONGEST_CHARACTER = 4


class TooLarge(InvalidTask):
    """The message names the field and its limit."""


def check_limits(request: Request, settings: Settings) -> None:
    limit = settings.max_sql_bytes
    given = vars(request)  # A model is slow to say that it lacks a field.
    code = {name: given[name] for name in _code_fields(type(request))}
    for name in ("candidates", "right_answers", "wrong_answers"):
        code |= {f"{name}.{n}": sql for n, sql in enumerate(given.get(name, ()))}
    code["checks"] = [text for check in given.get("checks", ()) for text in check.texts]
    golds = enumerate(given.get("other_golds", ()))
    code |= {f"other_golds.{n}": gold for n, gold in golds if isinstance(gold, tuple)}
    for name, texts in code.items():
        if texts and sum(map(len, texts)) * _LONGEST_CHARACTER > limit:
            size = sum(len(text.encode(errors="replace")) for text in texts)
            if size > limit:
                raise TooLarge(f"{name}: {size:,} bytes; the limit is {limit:,}")
    if given.get("max_rows", 0) > settings.max_result_rows:
        raise InvalidTask(f"max_rows: the limit is {settings.max_result_rows:,}")
    if given.get("test_cases", ()) and not settings.on_loopback and why_unconfined():
        raise InvalidTask(f"test_cases: accepted on loopback only, because {why_unconfined()}")


@cache
def _code_fields(model: type[Request]) -> tuple[str, ...]:
    return tuple(name for name in model.model_fields if name.endswith(("sql", "test_cases")))
