"""Gretel's synthetic records, each of which brings its own database."""

from sandbox.benchmarks.base import Format
from sandbox.files.record import Record


class Gretel(Format):
    name = "gretel"
    precedence = 15
    title = "Gretel"

    def recognises(self, record: Record) -> bool:
        return record.has("sql_context") and record.has("sql")

    def difficulty(self, record: Record, gold_sql: tuple[str, ...]) -> str | None:
        return record.text("difficulty", "sql_complexity")


FORMAT = Gretel()
