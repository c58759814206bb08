"""What a copy's tables hold, in a form that is small enough to keep after giving it back."""

from dataclasses import dataclass

from dialects.base import Mode
from dialects.results import Catalog, Table
from sandbox.copies.connection import Connection
from sandbox.grading.attempt import Attempt
from sandbox.grading.memory import Memory
from sandbox.grading.stage import on_a_stage, template_facts

_TABLES_REMEMBERED = 20_000

_template_checksums: Memory[str] = Memory()


@dataclass(frozen=True)
class State:
    tables: dict[str, Table]
    checksums: dict[str, str]
    """A table that has none is as in the template."""
    others: frozenset[tuple[str, str, str]]

    @classmethod
    def of(cls, connection: Connection, timeout_s: float, *, whole: bool = False) -> "State":
        """What has been committed."""
        connection.end_transaction(timeout_s, commit=False)
        changed = None if whole else connection.changed_tables()
        folded = None if changed is None else {name.lower() for name in changed}
        catalog = connection.catalog()
        checksums = {
            table.name: connection.checksum(table)
            for table in catalog.tables
            if folded is None or table.name.lower() in folded
        }
        return cls._from(catalog, checksums)

    @classmethod
    def of_template(cls, attempt: Attempt) -> "State":
        return cls._from(template_facts(attempt)[0], {})

    @classmethod
    def after_set_up(cls, attempt: Attempt) -> "State":
        if not attempt.request.preprocess_sql:
            return cls.of_template(attempt)
        timeout_s = attempt.request.timeout_s
        return on_a_stage(attempt, Mode.STATEMENT, (), lambda s: cls.of(s.connection, timeout_s))

    @classmethod
    def _from(cls, catalog: Catalog, checksums: dict[str, str]) -> "State":
        return cls({table.name: table for table in catalog.tables}, checksums, catalog.others)


def columns_of(table: Table, attempt: Attempt) -> list[tuple[str, str]]:
    return [(each.name.lower(), attempt.dialect.type_family(each.type)) for each in table.columns]


def rows_may_differ(name: str, first: State, second: State, attempt: Attempt) -> bool:
    """For a table that both have. Call it while no copy is held."""
    if name not in first.checksums and name not in second.checksums:
        return False
    left, right = (
        state.checksums.get(name) or _template_checksum(state.tables[name], attempt)
        for state in (first, second)
    )
    return left != right


def changed_tables(before: State, after: State, attempt: Attempt) -> list[str]:
    """Those that came, went, or differ in their columns or rows."""
    return [
        name
        for name in sorted(before.tables.keys() | after.tables.keys())
        if name not in before.tables
        or name not in after.tables
        or columns_of(before.tables[name], attempt) != columns_of(after.tables[name], attempt)
        or rows_may_differ(name, before, after, attempt)
    ]


def _template_checksum(table: Table, attempt: Attempt) -> str:
    key = attempt.lender.template, table.name
    if known := _template_checksums.get(key):
        return known
    checksum = attempt.on_a_copy(lambda connection: connection.checksum(table), expected=())
    return _template_checksums.put(key, checksum, _TABLES_REMEMBERED)
