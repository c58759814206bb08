"""Reads the current database's schema, in terms that do not depend on its name."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from dialects.errors import SqlError
from dialects.mysql.link import Link
from dialects.mysql.objects import read_objects
from dialects.mysql.script import quote
from dialects.objects import NEXT_VALUE
from dialects.results import Catalog, ForeignKey, Table, TableColumn

DEFINER = re.compile(
    r"""\bDEFINER\s*=\s*(?:CURRENT_USER(?:\(\))?
    |(?:`[^`]*`|'[^']*'|"[^"]*"|[\w$.-]+)(?:@(?:`[^`]*`|'[^']*'|"[^"]*"|[\w$.%-]+))?)\s*""",
    re.I | re.X,
)
_COUNTER = re.compile(r"(?m)^(\) ENGINE=\w+) AUTO_INCREMENT=\d+")
_BINARY_TYPE = re.compile(r"binary|blob|geom|point|linestring|polygon|vector")
_HERE = "= DATABASE()"
_INVALID_VIEW = "1356"


@dataclass(frozen=True)
class Definition:
    """A view, routine, trigger or event, with the settings that it was made under."""

    kind: str
    name: str
    ddl: str
    table: str = ""
    sql_mode: str | None = None
    collation: str | None = None
    time_zone: str | None = None
    is_broken: bool = False
    """A view that reads something which has since been dropped or renamed."""


def table_names(link: Link) -> list[str]:
    return sorted(row[0] for row in link.rows("SHOW FULL TABLES") if row[1] == "BASE TABLE")


def table_ddl(link: Link, name: str) -> str:
    return str(link.rows(f"SHOW CREATE TABLE {quote(name)}")[0][1])


def object_names(link: Link) -> list[tuple[str, str, str]]:
    """Kind, name and table, in an order in which they can be made again, views aside."""
    routines = link.rows(
        "SELECT routine_type, routine_name, '' FROM information_schema.routines"
        f" WHERE routine_schema {_HERE} ORDER BY 1, 2"
    )
    views = [("VIEW", row[0], "") for row in link.rows("SHOW FULL TABLES") if row[1] == "VIEW"]
    triggers = link.rows(
        "SELECT 'TRIGGER', trigger_name, event_object_table FROM information_schema.triggers"
        f" WHERE trigger_schema {_HERE} ORDER BY 3, action_order, 2"
    )
    events = link.rows(
        "SELECT 'EVENT', event_name, '' FROM information_schema.events"
        f" WHERE event_schema {_HERE} ORDER BY 2"
    )
    return [*routines, *views, *triggers, *events]


def definitions(link: Link) -> list[Definition]:
    found = []
    for kind, name, table in object_names(link):
        [shown] = link.rows(f"SHOW CREATE {kind} {quote(name)}")
        time_zone = shown[2] if kind == "EVENT" else None
        if time_zone:
            shown = shown[:2] + shown[3:]
        sql_mode, ddl, _, collation = (None, *shown[1:4]) if kind == "VIEW" else shown[1:5]
        ddl = DEFINER.sub("", ddl or "", 1)
        found.append(Definition(kind, name, ddl, table, sql_mode, collation, time_zone))
    return found


def stored_definitions(link: Link) -> list[Definition]:
    """With all that it takes to make them again."""
    return [
        replace(each, is_broken=_is_broken(link, each.name)) if each.kind == "VIEW" else each
        for each in definitions(link)
    ]


def _is_broken(link: Link, view: str) -> bool:
    try:
        link.run(f"SELECT * FROM {quote(view)} LIMIT 0")
    except SqlError as error:
        return error.code == _INVALID_VIEW
    return False


def read_catalog(link: Link) -> Catalog:
    columns, primary_keys = defaultdict(list), defaultdict(list)
    references: defaultdict[str, defaultdict[tuple[str, str], list[tuple[str, str]]]]
    references = defaultdict(lambda: defaultdict(list))
    for table, name, type_name, nullable in link.rows(
        "SELECT table_name, column_name, CAST(column_type AS CHAR), is_nullable"
        f" FROM information_schema.columns WHERE table_schema {_HERE} ORDER BY ordinal_position"
    ):
        columns[table].append(TableColumn(name, type_name, nullable == "YES"))
    for table, key, column, parent, referred in link.rows(
        "SELECT table_name, constraint_name, column_name, referenced_table_name,"
        " referenced_column_name FROM information_schema.key_column_usage"
        f" WHERE table_schema {_HERE} ORDER BY constraint_name, ordinal_position"
    ):
        if parent:
            references[table][key, parent].append((column, referred))
        elif key == "PRIMARY":
            primary_keys[table].append(column)
    tables = [
        Table(
            name,
            quote(name),
            tuple(columns[name]),
            tuple(primary_keys[name]),
            tuple(
                ForeignKey(tuple(own for own, _ in pairs), parent, tuple(its for _, its in pairs))
                for (_, parent), pairs in references[name].items()
            ),
            _COUNTER.sub(r"\1", table_ddl(link, name)),
        )
        for name in table_names(link)
    ]
    ddl = {(each.kind, each.name): each.ddl for each in definitions(link)}
    return with_counters(Catalog(tuple(tables), read_objects(link, tables, ddl)), link)


def with_counters(catalog: Catalog, link: Link) -> Catalog:
    """With each AUTO_INCREMENT's next value, which changes without DDL."""
    if not any(each.kind == "sequence" for each in catalog.objects):
        return catalog
    link.run("SET SESSION information_schema_stats_expiry = 0")
    values: dict[str, int | None] = dict(
        link.rows(
            "SELECT table_name, auto_increment FROM information_schema.tables"
            f" WHERE table_schema {_HERE}"
        )
    )
    objects = (
        each.having({NEXT_VALUE: values.get(each.items("column")[0]) or 1})
        if each.kind == "sequence"
        else each
        for each in catalog.objects
    )
    return Catalog(catalog.tables, tuple(objects))


def literal_of(column: TableColumn) -> str:
    """An expression that spells the column's value as SQL, losing nothing."""
    name, family = quote(column.name), column.type.partition("(")[0]
    if _BINARY_TYPE.search(family):
        return f"IFNULL(CONCAT('x''', HEX({name}), ''''), 'NULL')"
    if family == "bit":
        return f"IFNULL(CAST(CAST({name} AS UNSIGNED) AS CHAR), 'NULL')"
    exact = f"{name} + 0e0" if family.startswith("float") else name  # FLOAT prints six digits
    return f"QUOTE(CONVERT({exact} USING utf8mb4)) COLLATE utf8mb4_bin"
