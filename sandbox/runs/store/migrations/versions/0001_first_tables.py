"""Task sets, runs, annotations and reviews."""

from alembic import op
from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    Text,
)

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "task_sets",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("format", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("dialects", Text, nullable=False),
        Column("created_at", DateTime, nullable=False),
    )
    op.create_table(
        "tasks",
        Column("task_set_id", Text, ForeignKey("task_sets.id"), primary_key=True),
        Column("position", Integer, primary_key=True, autoincrement=False),
        Column("key", Text, nullable=False),
        Column("identity", Text, nullable=False),
        Column("occurrence", Integer, nullable=False),
        Column("dialect", Text, nullable=False),
        Column("db_id", Text, nullable=False),
        Column("difficulty", Text),
        Column("category", Text),
        Column("question", Text),
        Column("entry", Text, nullable=False),
    )
    op.create_index("tasks_by_identity", "tasks", ["task_set_id", "identity"])
    op.create_table(
        "runs",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("task_set_id", Text, ForeignKey("task_sets.id"), nullable=False),
        Column("status", Text, nullable=False),
        Column("tasks", Integer, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("profiles", Text, nullable=False),
        Column("has_platinum", Boolean, nullable=False),
        Column("options", Text, nullable=False),
        Column("data", Text, nullable=False),
        Column("notes", Text, nullable=False),
        Column("owner", Text),
        Column("created_at", DateTime, nullable=False),
        Column("heartbeat_at", DateTime),
        Column("finished_at", DateTime),
    )
    op.create_table(
        "answers",
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("position", Integer, primary_key=True, autoincrement=False),
        Column("attempt", Integer, primary_key=True, autoincrement=False),
        Column("status", Text),
        Column("reason", Text),
        Column("score", Double),
        Column("strict_status", Text),
        Column("match_source", Text),
        Column("empty_gold", Boolean),
        Column("metrics", Text),
        Column("graded_at", DateTime),
        Column("pred_sql", Text),
        Column("verdict", Text),
    )
    op.create_index("answers_by_status", "answers", ["run_id", "status"])
    op.create_table(
        "annotations",
        Column("run_id", Text, primary_key=True),
        Column("position", Integer, primary_key=True, autoincrement=False),
        Column("attempt", Integer, primary_key=True, autoincrement=False),
        Column("source", Text, primary_key=True),
        Column("author", Text, primary_key=True),
        Column("topic", Text, primary_key=True),
        Column("approved", Boolean),
        Column("score", Double),
        Column("reasoning", Text),
        Column("created_at", DateTime, nullable=False),
        ForeignKeyConstraint(
            ["run_id", "position", "attempt"],
            ["answers.run_id", "answers.position", "answers.attempt"],
            ondelete="CASCADE",
        ),
    )
    op.create_table(
        "reviews",
        Column("identity", Text, primary_key=True),
        Column("db_id", Text, primary_key=True),
        Column("sql_digest", Text, primary_key=True),
        Column("task_id", Text, nullable=False),
        Column("dialect", Text),
        Column("accepted", Boolean, nullable=False),
        Column("sql", Text),
        Column("result", Text),
        Column("reason", Text),
        Column("reviewer", Text),
        Column("run_id", Text),
        Column("created_at", DateTime, nullable=False),
    )
