"""The store's tables. A change here needs a migration."""

import dataclasses
import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

REVISION = "0001"
VERSION_TABLE = "sqlsandbox_version"


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


class Json(TypeDecorator[Any]):
    """JSON as ASCII text, which keeps what a JSON column refuses, such as NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, default=_fields, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Label(TypeDecorator[str]):
    """Text to filter or group by. NUL and lone surrogates, which drivers refuse, become ?."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="replace").decode().replace("\0", "?")


class Moment(TypeDecorator[datetime]):
    """Stored in UTC without a zone, as not every database has them."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pk", "fk": "%(table_name)s_%(referred_table_name)s_fk"}
)

# A task set never changes: its id is a digest of its content.
task_sets = Table(
    "task_sets",
    metadata,
    Column("id", Label, primary_key=True),
    Column("name", Label, nullable=False),
    Column("format", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("dialects", Json, nullable=False),
    Column("created_at", Moment, nullable=False),
)

# `entry` is the whole task; the other columns are copies to search by.
# `identity` is the same for a task in every set, and `occurrence` numbers its repeats in one.
tasks = Table(
    "tasks",
    metadata,
    Column("task_set_id", Label, ForeignKey("task_sets.id"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("key", Label, nullable=False),
    Column("identity", Label, nullable=False),
    Column("occurrence", Integer, nullable=False),
    Column("dialect", Label, nullable=False),
    Column("db_id", Label, nullable=False),
    Column("difficulty", Label),
    Column("category", Label),
    Column("question", Label),
    Column("entry", Json, nullable=False),
    Index("tasks_by_identity", "task_set_id", "identity"),
)

# `owner` names the process that grades the run, which renews `heartbeat_at`.
runs = Table(
    "runs",
    metadata,
    Column("id", Label, primary_key=True),
    Column("name", Label, nullable=False),
    Column("task_set_id", Label, ForeignKey("task_sets.id"), nullable=False),
    Column("status", Text, nullable=False),
    Column("tasks", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("profiles", Json, nullable=False),
    Column("has_platinum", Boolean, nullable=False),
    Column("options", Json, nullable=False),
    Column("data", Json, nullable=False),
    Column("notes", Json, nullable=False),
    Column("owner", Text),
    Column("created_at", Moment, nullable=False),
    Column("heartbeat_at", Moment),
    Column("finished_at", Moment),
)

# Every answer is here from the run's start. `verdict`, and the columns that are copied from it
# to sum up by, are null until it is graded.
answers = Table(
    "answers",
    metadata,
    Column("run_id", Label, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("status", Label),
    Column("reason", Label),
    Column("score", Double),
    Column("strict_status", Label),
    Column("match_source", Text),
    Column("empty_gold", Boolean),
    Column("metrics", Json),
    Column("graded_at", Moment),
    Column("pred_sql", Json),
    Column("verdict", Json),
    Index("answers_by_status", "run_id", "status"),
)

annotations = Table(
    "annotations",
    metadata,
    Column("run_id", Label, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("source", Text, primary_key=True),
    Column("author", Label, primary_key=True),
    Column("topic", Label, primary_key=True),
    Column("approved", Boolean),
    Column("score", Double),
    Column("reasoning", Label),
    Column("created_at", Moment, nullable=False),
    ForeignKeyConstraint(
        ["run_id", "position", "attempt"],
        ["answers.run_id", "answers.position", "answers.attempt"],
        ondelete="CASCADE",
    ),
)

# A person's decision on one SQL text for one task. It outlives the run that it was made in.
# An imported list of reviewed ids gives rows with an empty `db_id` and no SQL.
reviews = Table(
    "reviews",
    metadata,
    Column("identity", Label, primary_key=True),
    Column("db_id", Label, primary_key=True),
    Column("sql_digest", Text, primary_key=True),
    Column("task_id", Json, nullable=False),
    Column("dialect", Label),
    Column("accepted", Boolean, nullable=False),
    Column("sql", Json),
    Column("result", Label),
    Column("reason", Label),
    Column("reviewer", Label),
    Column("run_id", Label),
    Column("created_at", Moment, nullable=False),
)
