"""Copies a SQLite database into another engine."""

from collections.abc import Iterator
from functools import partial

from dialects.base import Dialect, Loader, Session
from dialects.errors import LoadError, SqlError
from dialects.values import Row
from sandbox.sources.progress import Progress, Report
from sandbox.sources.tables.design import Design
from sandbox.sources.tables.sqlite_origin import Origin
from sandbox.sources.tables.sqlite_views import Views
from sandbox.sources.tables.target import Target


def copy_database(
    name: str, session: Session, dialect: Dialect, loader: Loader, report: Report
) -> None:
    target = Target(dialect, loader)
    origin = Origin(session, target)
    designs = origin.designs()
    counts = {design.name: origin.count(design.name) for design in designs}
    progress = Progress(report, sum(counts.values()))

    def rows(design: Design) -> Iterator[Row]:
        try:
            for page in origin.rows(design):
                yield from page
                progress.advance(len(page))
        except SqlError as error:  # not the target's, which would try another design
            raise LoadError(name, None, f"table {design.name}: {error.message}") from None

    target.claim([*counts, *origin.objects("view")])
    for design in designs:
        try:
            target.load(design, partial(rows, design))
        except SqlError as error:
            raise LoadError(name, None, f"table {design.name}: {error.message}") from None
        if (copied := target.count(design.name)) != counts[design.name]:
            cause = f"table {design.name} has {counts[design.name]:,} rows, but {copied:,} arrived"
            raise LoadError(name, None, cause)
    for design in designs:
        target.add_rules(design)
    altered = {design.name for design in designs if any(each.altered for each in design.fields)}
    Views(origin, target, altered).copy()
    for trigger in origin.objects("trigger"):
        target.left_out(f"the trigger {trigger}", "triggers are not translated")
    progress.finish()
