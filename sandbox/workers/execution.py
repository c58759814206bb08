"""Running SQL for its own sake: results, plans and schemas."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from dialects.base import Dialect, Mode
from dialects.objects import listing
from dialects.results import Fetch, ForeignKey, Plan, Result, Table
from dialects.values import json_rows
from sandbox.copies.database import Database
from sandbox.copies.outcome import NO_SQL, Error, ScriptFailed
from sandbox.copies.task_copy import TaskCopy
from sandbox.grading.task import ExecuteRequest, PlanRequest, Request

Status = Literal["ok", "error", "timeout"]

_SAMPLE_BYTES = 2**16


@dataclass
class ResultColumn:
    name: str
    type: str


@dataclass
class StatementReport:
    row_count: int | None
    elapsed_ms: float


@dataclass
class Execution:
    """`columns` and `rows` are the last result set."""

    id: str | int | float | None = None
    status: Status = "ok"
    columns: list[ResultColumn] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    truncated: bool = False
    statements: list[StatementReport] = field(default_factory=list)
    error: Error | None = None
    warnings: list[str] = field(default_factory=list)

    def fail(self, error: Error) -> None:
        self.status, self.error = status_of(error), error


@dataclass
class Plans:
    """`total_cost` is null where the engine gives no costs, or nothing was planned."""

    id: str | int | float | None = None
    status: Status = "ok"
    total_cost: float | None = None
    plans: list[Plan] = field(default_factory=list)
    error: Error | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass
class SchemaColumn:
    name: str
    type: str
    nullable: bool
    description: str | None = None


@dataclass
class SchemaTable:
    name: str
    reference: str
    """How to name it in SQL."""
    ddl: str
    columns: list[SchemaColumn]
    primary_key: tuple[str, ...]
    foreign_keys: tuple[ForeignKey, ...]
    sample_rows: list[list[Any]]
    row_count: int | None = None


@dataclass
class SchemaObject:
    kind: str
    name: str
    definition: str


@dataclass
class Schema:
    dialect: str
    db_id: str
    tables: list[SchemaTable]
    objects: list[SchemaObject]
    """Views, indexes, constraints, triggers and routines."""


class SchemaRequest(Request):
    sample_rows: int = 3


def execute(request: ExecuteRequest, database: Database) -> Execution:
    statements = database.statements(request.sql)
    try:
        with database.connect(statements, clean_up=True, remember=False) as copy:
            finish = bool(request.clean_up_sql)
            execution = run_statements(copy, statements, request.max_rows, finish_last=finish)
    except ScriptFailed as failure:
        execution = Execution()
        execution.fail(failure.error)
    execution.id, execution.warnings = request.id, database.notes.warnings
    return execution


def run_statements(
    copy: TaskCopy,
    statements: list[str],
    max_rows: int,
    *,
    finish_last: bool = False,
) -> Execution:
    """Stops at the first error. The last statement is stopped too, once it has given enough."""
    execution, last = Execution(), Result()
    try:
        if not statements:
            raise ScriptFailed.of("sql", None, NO_SQL)
        for index, sql in enumerate(statements):
            finish = finish_last or index < len(statements) - 1
            fetch = Fetch(max_rows, copy.settings.max_result_bytes, finish)
            started = time.perf_counter()
            with copy.notes.running("sql", index):
                result = copy.connection.run(sql, fetch, Mode.STATEMENT, copy.setup.timeout_s)
            elapsed_ms = round((time.perf_counter() - started) * 1000, 3)
            execution.statements.append(StatementReport(result.row_count, elapsed_ms))
            last = last if result.columns is None else result
    except ScriptFailed as failure:
        execution.fail(failure.error)
    else:
        execution.columns = [ResultColumn(*column) for column in last.columns or ()]
        execution.rows = json_rows(last.rows, copy.dialect.float_names)
        execution.truncated = last.truncated
    return execution


def plan(request: PlanRequest, database: Database) -> Plans:
    statements = database.statements(request.sql)
    try:
        with database.connect(statements, clean_up=True, remember=False) as copy:
            plans = plan_statements(copy, statements, analyze=request.analyze)
    except ScriptFailed as failure:
        plans = Plans(status=status_of(failure.error), error=failure.error)
    plans.id, plans.warnings = request.id, database.notes.warnings
    return plans


def plan_statements(copy: TaskCopy, statements: list[str], *, analyze: bool) -> Plans:
    """What has no plan by nature runs, so that a new index counts for the query after it."""
    if not statements:
        raise ScriptFailed.of("sql", None, NO_SQL)
    found = []
    timeout_s = copy.setup.timeout_s
    for index, sql in enumerate(statements):
        with copy.notes.running("sql", index):
            if copy.dialect.can_plan(sql):
                found.append(copy.connection.plan(sql, timeout_s, analyze=analyze))
            else:
                copy.connection.run(sql, copy.no_rows, Mode.STATEMENT, timeout_s)
    costs = [each.cost for each in found if each.cost is not None]
    return Plans(total_cost=sum(costs) if costs else None, plans=found)


def read_schema(request: SchemaRequest, database: Database) -> Schema:
    catalog, fetch = database.catalog, Fetch(request.sample_rows, _SAMPLE_BYTES)
    with database.reader() as connection:
        tables = [
            _describe(table, connection.read_table(table, fetch), database.dialect)
            for table in catalog.tables
        ]
    objects = [SchemaObject(*each) for each in listing(catalog.objects)]
    return Schema(request.dialect, request.db_id, tables, objects)


def _describe(table: Table, sample: Result, dialect: Dialect) -> SchemaTable:
    columns = [SchemaColumn(each.name, each.type, each.nullable) for each in table.columns]
    rows = json_rows(sample.rows, dialect.float_names)
    reference = table.reference.removeprefix("ONLY ")
    return SchemaTable(
        table.name, reference, table.ddl, columns, table.primary_key, table.foreign_keys, rows
    )


def status_of(error: Error) -> Status:
    return "timeout" if error.kind == "timeout" else "error"
