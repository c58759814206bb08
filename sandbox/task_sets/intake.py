"""From a caller's record to a task, with the defaults of each way to grade."""

from typing import Annotated, Any

from pydantic import AliasChoices, Field

from sandbox.grading.misspelling import misspelling
from sandbox.grading.registry import profile_names, profiles
from sandbox.grading.task import (
    GOLD_NAMES,
    InvalidTask,
    Request,
    Sql,
    Task,
    TaskId,
)


class UnansweredTask(Task):
    """A task by itself. A prediction in it is ignored."""

    pred_sql: Annotated[Sql, Field(validation_alias=AliasChoices("pred_sql", "pred_sqls"))] = ()


def comparison(record: dict[str, Any]) -> Task:
    profile = _profile(record, with_tests=False)
    task = Task.parse({**record, "profile": profile, "test_cases": (), "checks": ()})
    if _lacks_gold(record):
        raise InvalidTask("gold_sql: Field required, or gold_result in its place")
    return task


def with_tests(record: dict[str, Any]) -> Task:
    return Task.parse({**record, "profile": _profile(record, with_tests=True)})


def either(record: Any) -> Task:
    if not isinstance(record, dict):
        raise InvalidTask("an item must be a JSON object")
    by_tests = "test_cases" in record or record.get("profile") in _profiles_of_tests_alone()
    return with_tests(record) if by_tests or has_tests(record) else comparison(record)


def has_tests(record: dict[str, Any]) -> bool:
    return bool(record.get("test_cases") or record.get("checks"))


def unanswered(record: dict[str, Any], *, need_gold: bool = True) -> Task:
    profile = _profile(record, with_tests=True) if has_tests(record) else "strict"
    task = UnansweredTask.parse({**record, "profile": profile})
    if need_gold and _lacks_gold(record):
        raise InvalidTask("gold_sql: Field required, or gold_result in its place")
    return task


def id_of(record: Any) -> TaskId:
    """Even of a record that is not a valid task."""
    names = ("id", "instance_id", "question_id")
    found = (
        {name: record[name] for name in names if name in record} if isinstance(record, dict) else {}
    )
    try:
        return Request.parse({**found, "db_id": ""}).id
    except InvalidTask:
        return None


def _lacks_gold(record: dict[str, Any]) -> bool:
    return record.keys().isdisjoint(GOLD_NAMES) and record.get("gold_result") is None


def _profiles_of_tests_alone() -> list[str]:
    return [name for name, profile in profiles().items() if not profile.compares]


def _profile(record: dict[str, Any], *, with_tests: bool) -> str:
    allowed = profile_names(with_tests=with_tests)
    if slip := misspelling(Task, record):  # The default would hide a misspelt `profile`.
        raise InvalidTask(slip)
    only_checks = record.get("checks") and not record.get("test_cases")
    wanted = record.get("profile") or ("strict" if only_checks else allowed[0])
    if wanted not in allowed:
        raise InvalidTask(f"profile: here it must be one of {', '.join(allowed)}")
    return allowed[allowed.index(wanted)]
