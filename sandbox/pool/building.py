"""From a source to a template. Everything here blocks."""

import hashlib
from contextlib import closing
from pathlib import Path

from dialects.base import Access, Engine, Mode, Session, Template
from dialects.errors import ConnectionLost, LoadError, NeedsPrivateCopy, SqlError
from dialects.host import Host
from dialects.results import EVERYTHING, Table
from sandbox.sources import DatabaseSource
from sandbox.sources.progress import Report


def template_of(source: DatabaseSource, home: Path) -> Template:
    digest = source.digest(home / "digests")
    name = source.shared_name or source.db_id
    key = hashlib.sha256(f"{name}\0{digest}\0{source.derived}".encode()).hexdigest()[:16]
    return Template(source.dialect, name, digest, key)


def build(
    engine: Engine, template: Template, source: DatabaseSource, report: Report, scratch: Path
) -> None:
    try:
        with engine.build(template) as loader:
            source.load(loader, report, scratch)
    except SqlError as error:
        raise LoadError(source.path.name, None, error.message) from None


def count_rows(engine: Engine, host: Host, template: Template) -> dict[str, int | None]:
    access = Access.READER if engine.offers_reader(template) else Access.PRIVATE
    copy = engine.clone(template, access)
    try:
        with closing(host.connect(copy)) as session:
            return {table.name: _count(session, table) for table in session.catalog().tables}
    except SqlError as error:
        raise ConnectionLost(f"cannot read the schema of {template.db_id}: {error}") from None
    finally:
        engine.drop(copy)


def _count(session: Session, table: Table) -> int | None:
    sql = f"SELECT COUNT(*) FROM {table.reference}"
    try:
        return int(session.run(sql, EVERYTHING, Mode.STATEMENT).rows[0][0])
    except (SqlError, NeedsPrivateCopy):
        return None
