"""What callers ask for. A benchmark's record is valid as it is: other fields are ignored."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from math import isfinite
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

import dialects
from dialects import DEFAULT, canonical_name
from dialects.base import Mode
from dialects.errors import ErrorKind
from dialects.values import Row
from sandbox.copies.outcome import Script
from sandbox.files.nesting import is_too_deep
from sandbox.grading.misspelling import misspelling
from sandbox.grading.registry import profile_names, profiles

SEPARATOR = "[split]"
MOST_CHECKS = 200
"""And so many declared answers of each kind."""
GOLD_NAMES = ("gold_sql", "sol_sql", "SQL", "sql")
_MOST_GOLDS = 256

Rows = list[Row]
Gold = tuple[str, ...] | Rows
"""A tuple is SQL, and a list is rows."""


class InvalidTask(Exception):
    """The caller's fault. The message names the field and the cause."""


def _texts(value: Any) -> list[str]:
    texts = [value] if value is None or isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(t, str | None) for t in texts):
        raise ValueError("must be a string or a list of strings")
    return [text for text in texts if text]


def _sql_items(value: Any) -> tuple[str, ...]:
    items: list[str] = []
    for text in _texts(value):
        if SEPARATOR in text:
            items += filter(None, map(str.strip, text.split(SEPARATOR)))
        else:
            items.append(text)
    return tuple(items)


def _from_json_text(value: Any) -> Any:
    """A table cannot hold cells of mixed types, so rows may come as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return value if is_too_deep(parsed := json.loads(value)) else parsed
    return value


def _rows(value: Any) -> Rows | None:
    if (value := _from_json_text(value)) is None:
        return None
    if not isinstance(value, list) or not all(isinstance(row, list | tuple) for row in value):
        raise ValueError("must be a list of rows, each a list of cells")
    if not all(row and len(row) == len(value[0]) for row in value):
        raise ValueError("each row must have the same number of cells, and at least one")
    return list(map(tuple, value))


def _golds(value: Any) -> tuple[Gold, ...]:
    def gold(given: Any) -> Gold:
        if isinstance(given, list) and not (given and isinstance(given[0], str)):
            return _rows(given) or []
        if not isinstance(given, str | list | tuple) or not (sql := _sql_items(given)):
            raise ValueError("each must be SQL or a list of rows")
        return sql

    value = _from_json_text(value)
    golds = [value] if isinstance(value, str) and value else value or ()
    if not isinstance(golds, list | tuple) or len(golds) > _MOST_GOLDS:
        raise ValueError(f"must be a list of at most {_MOST_GOLDS} golds")
    return tuple(map(gold, golds))


def _identifier(value: Any) -> str | int | float | None:
    if value is None or type(value) in (str, int) or (type(value) is float and isfinite(value)):
        return cast(str | int | float | None, value)
    raise ValueError("must be a string or a number")


def _moment(value: Any) -> datetime | None:
    """A time without a zone is in UTC, and a date is its midnight."""
    if value is None or value == "":
        return None
    try:
        text = value.isoformat() if isinstance(value, date) else value
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise ValueError("must be a time in ISO 8601, such as 2024-03-01T12:00:00Z") from None


def _known_profile(name: str) -> str:
    if name not in profiles():
        raise ValueError(f"must be one of {', '.join(profiles())}")
    return name


def _list_profiles(schema: dict[str, Any]) -> None:
    schema["enum"] = list(profiles())


_TextOrList = str | list[str] | None
Sql = Annotated[tuple[str, ...], PlainValidator(_sql_items, json_schema_input_type=_TextOrList)]
Sources = Annotated[
    tuple[str, ...],
    PlainValidator(lambda value: tuple(_texts(value)), json_schema_input_type=_TextOrList),
]
GoldRows = Annotated[
    Rows | None, PlainValidator(_rows, json_schema_input_type=list[list[Any]] | None)
]
Golds = Annotated[
    tuple[Gold, ...], PlainValidator(_golds, json_schema_input_type=list[str | list[Any]] | None)
]
Position = Annotated[int, Field(ge=0)]
Question = Annotated[
    str | None, BeforeValidator(lambda value: value if isinstance(value, str) else None)
]
TaskId = Annotated[
    str | int | float | None,
    PlainValidator(_identifier, json_schema_input_type=str | int | float | None),
]
Moment = Annotated[
    datetime | None,
    BeforeValidator(_moment),
    PlainSerializer(datetime.isoformat, str, "unless-none"),
]
DialectName = Annotated[str, AfterValidator(canonical_name)]
ProfileName = Annotated[
    str, AfterValidator(_known_profile), Field(json_schema_extra=_list_profiles)
]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Flag = Annotated[bool, BeforeValidator(lambda value: False if value is None else value)]


def _also(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


class Request(BaseModel):
    """The fields that every request has."""

    model_config = ConfigDict(frozen=True)

    id: Annotated[TaskId, _also("id", "instance_id", "question_id")] = None
    dialect: DialectName = DEFAULT
    db_id: Annotated[str, Field(max_length=200), _also("db_id", "selected_database", "db")] = ""
    db_sql: Annotated[Sources, _also("db_sql", "sql_context")] = Field(
        (), description="A script that builds the database, in place of `db_id`."
    )
    preprocess_sql: Sql = Field((), description="Runs first, on every copy that the task uses.")
    clean_up_sql: Annotated[Sql, _also("clean_up_sql", "clean_up_sqls")] = Field(
        (), description="Runs last. Its failure is only the warning `cleanup_failed`."
    )
    now: Moment = Field(None, description="What the engine's clock functions give, in ISO 8601.")
    timeout_s: Seconds = Field(30, description="For each statement.")
    privileged: Flag = Field(False, description="Run as the superuser of a throwaway container.")

    @property
    def dialects(self) -> tuple[str, ...]:
        """The engines that it needs: its own, and then the gold's if that is another."""
        return (self.dialect,)

    @property
    def needs_quiet(self) -> bool:
        """It takes timings, which other work would disturb."""
        return False

    @model_validator(mode="after")
    def _has_one_database(self) -> Self:
        if self.db_id and self.db_sql:
            raise ValueError("db_sql: give it or db_id, not both")
        if not self.db_sql and "db_id" not in self.model_fields_set:
            raise ValueError("db_id: Field required, or db_sql in its place")
        return self

    @model_validator(mode="after")
    def _clock_can_be_pinned(self) -> Self:
        for dialect in map(dialects.get, self.dialects if self.now else ()):
            first, last = dialect.clock_range
            if self.now and not first <= self.now <= last:
                span = f"from {first:%Y-%m-%dT%H:%M:%SZ} to {last:%Y-%m-%dT%H:%M:%SZ}"
                raise ValueError(f"now: {dialect.title}'s clock can be pinned only {span}")
        return self

    @classmethod
    def parse(cls, record: Any) -> Self:
        if isinstance(record, dict) and (slip := misspelling(cls, record)):
            raise InvalidTask(slip)
        try:
            return cls.model_validate(record)
        except ValidationError as error:
            raise InvalidTask(describe(error)) from None


class ExecuteRequest(Request):
    sql: Sql
    max_rows: int = Field(1000, ge=0)


class PlanRequest(Request):
    sql: Sql
    analyze: Flag = Field(False, description="Run each statement and report what it really did.")


class Options(BaseModel):
    """Changes to the `strict` rules, and the switches of benchmarks' evaluators."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    column_order: bool = True
    duplicates: bool = True
    order: Literal["auto", True, False] = "auto"
    rel_tol: Tolerance | None = None
    abs_tol: Tolerance | None = None
    names: bool = False
    keep_distinct: bool = Field(False, description="Under `spider`, leave DISTINCT in the SQL.")
    ignore_order: bool = Field(False, description="Under `spider2`, sort each column.")
    condition_cols: list[Position] | list[list[Position] | None] | None = Field(
        None, description="Under `spider2`, the gold's columns that count; or a list for each gold."
    )


class Check(BaseModel):
    """SQL that runs after the answer, with the rows or the kind of error that it must give."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sql: Sql
    rows: list[list[JsonValue]] | None = None
    error: ErrorKind | None = None

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if (self.rows is None) == (self.error is None):
            raise ValueError("give rows or error, and not both")
        if len(set(map(len, self.rows or ()))) > 1:
            raise ValueError("its rows must all be equally long")
        return self

    @property
    def texts(self) -> tuple[str, ...]:
        """All that it holds, to be measured."""
        return *self.sql, json.dumps(self.rows)


def _listed(value: Any) -> Any:
    return () if value is None else [value] if isinstance(value, str | dict) else value


_Several = BeforeValidator(_listed)
Checks = Annotated[tuple[Check, ...], Field(max_length=MOST_CHECKS), _Several]
Answers = Annotated[tuple[Sql, ...], Field(max_length=MOST_CHECKS), _Several]
_NullIsEmpty = BeforeValidator(lambda value: {} if value is None else value)


class Task(Request):
    """A prediction and what to judge it by: test cases, or else a comparison with the gold."""

    pred_sql: Annotated[Sql, _also("pred_sql", "pred_sqls")]
    gold_sql: Annotated[Sql, _also(*GOLD_NAMES)] = ()
    gold_result: GoldRows = Field(None, description="Rows, in place of `gold_sql`.")
    other_golds: Golds = Field((), description="More golds of equal rank, each SQL or rows.")
    issue_sql: Annotated[Sql, _also("issue_sql", "error_sql")] = ()
    profile: ProfileName = "strict"
    options: Annotated[Options, _NullIsEmpty] = Options()
    gold_timeout_s: Seconds | None = Field(None, description="Defaults to `timeout_s`.")
    gold_dialect: DialectName | None = Field(None, description="Defaults to `dialect`.")
    platinum_sql: Sql = Field((), description="Alternative golds, one an item.")
    r_ves: Flag = Field(False, description="Under `bird`, also time a right answer.")
    refute: Flag = Field(False, description="Look for a counterexample to an answer that passes.")
    refute_instances: int | None = Field(
        None, ge=1, le=100_000, description="How many databases to try. Each engine has a default."
    )
    seed: TaskId = Field(0, description="Decides which databases `refute` tries.")
    external_data: Any = Field(None, description="BIRD-CRITIC's field: kept, and never used.")

    test_cases: Sources = ()
    checks: Checks = Field(
        (), description="Tests in SQL, each from the state that the answer left."
    )
    right_answers: Answers = Field((), description="For `validate`: answers that must pass.")
    wrong_answers: Answers = Field((), description="For `validate`: answers that must not.")
    test_timeout_s: Seconds = Field(120, description="For each test.")
    efficiency: Flag = False
    conditions: Annotated[dict[str, Any], _NullIsEmpty] = Field(default_factory=dict)
    category: Annotated[str | None, _also("category", "query_category")] = None
    question: Question = Field(None, description="Under `defog`, it may ask for an order.")

    @property
    def dialects(self) -> tuple[str, ...]:
        if self.gold_dialect in (None, self.dialect) or self.runs_tests:
            return (self.dialect,)
        return self.dialect, self.gold_dialect or self.dialect

    @property
    def needs_quiet(self) -> bool:
        return self.r_ves

    @property
    def gold_timeout(self) -> float:
        return self.gold_timeout_s or self.timeout_s

    @property
    def has_tests(self) -> bool:
        return bool(self.test_cases or self.checks)

    @property
    def runs_tests(self) -> bool:
        """Under `strict`, a task without tests is compared."""
        return self.has_tests or not profiles()[self.profile].compares

    def each_gold(self) -> Iterator["Task"]:
        """The task once for each of its golds of equal rank."""
        yield self.model_copy(update={"other_golds": ()}) if self.other_golds else self
        for gold in self.other_golds:
            yield self.with_golds([gold])

    def with_golds(self, golds: Sequence[Gold]) -> Self:
        first, *others = golds
        sql, rows = (first, None) if isinstance(first, tuple) else ((), first)
        changes = {"gold_sql": sql, "gold_result": rows, "other_golds": tuple(others)}
        return self.model_copy(update=changes)

    def gold_script(self, mode: Mode = Mode.STATEMENT) -> Script:
        return Script(self.gold_sql, "gold", self.gold_timeout, mode)

    def pred_script(self, mode: Mode = Mode.STATEMENT) -> Script:
        return Script(self.pred_sql, "pred", self.timeout_s, mode)

    def as_stored(self, names: Iterable[str]) -> dict[str, Any]:
        """Those fields as plain values, which parse to the same."""

        def plain(name: str) -> Any:
            if name in ("now", "options", "checks"):
                return self.model_dump(include={name}, exclude_unset=True, warnings=False)[name]
            return getattr(self, name)

        return {name: plain(name) for name in names}

    @model_validator(mode="after")
    def _checks_have_sql(self) -> Self:
        for number, check in enumerate(self.checks):
            if not dialects.get(self.dialect).has_sql(check.sql):
                raise ValueError(f"checks.{number}.sql: there is no SQL in it")
        return self

    @model_validator(mode="after")
    def _has_one_first_gold(self) -> Self:
        if self.gold_sql and self.gold_result is not None:
            raise ValueError("gold_result: give it or gold_sql, and any more as other_golds")
        return self

    @model_validator(mode="after")
    def _profile_can_run_tests(self) -> Self:
        if self.has_tests and not profiles()[self.profile].takes_tests:
            able = profile_names(with_tests=True)
            raise ValueError(f"profile: with test_cases or checks, use {', '.join(able)}")
        return self


def describe(error: ValidationError) -> str:
    """One string that names each field at fault."""
    faults = []
    for fault in error.errors()[:10]:
        place = ".".join(str(part)[:60] for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden" and "checks" in fault["loc"][:1]:
            cause = f"unknown field; use {', '.join(Check.model_fields)}"
        elif fault["type"] == "extra_forbidden":
            cause = f"unknown option; use {', '.join(Options.model_fields)}"
        elif fault["type"] == "model_type":
            cause = "must be a JSON object"
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults)
