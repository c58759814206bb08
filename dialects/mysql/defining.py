"""Makes objects again from what the server shows of them, which is not always enough."""

import re

from dialects.errors import SqlError
from dialects.mysql.catalog import Definition, table_ddl
from dialects.mysql.link import Link
from dialects.mysql.script import quote
from dialects.results import Table

_NAME = re.compile(r"'(?:[^'\\]|\\.)*+'|`((?:[^`]|``)++)`", re.S)
_MISSING = {
    "1146": re.compile(r"Table '[^.]*\.(.*)' doesn't exist", re.S),
    "1305": re.compile(r"FUNCTION [^.]*\.(.*) does not exist()", re.S),
    "1318": re.compile(r".*? FUNCTION [^.]*\.(.*); expected 0, got (\d+)", re.S),
}
_NO_WORK = "RETURNS TEXT NO SQL RETURN ''"
_LONGEST_NAME = 64
_LABEL = r"'(?:[^'\\]|\\.|'')*+'"
_UNPRINTED = re.compile("[?\U00010000-\U0010ffff]+")
_EXPRESSIONS = """SELECT CONCAT('`', column_name, '` '),
        CAST(IF(extra = 'DEFAULT_GENERATED', column_default, generation_expression) AS CHAR)
    FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name = %s AND extra RLIKE 'GENERATED'
    UNION ALL SELECT CONCAT('CONSTRAINT `', constraint_name, '` CHECK'), check_clause
    FROM information_schema.check_constraints NATURAL JOIN information_schema.table_constraints
    WHERE table_schema = DATABASE() AND table_name = %s AND constraint_type = 'CHECK'"""
_SAMPLE = "sqlsandbox_sample"


def define(owner: Link, definitions: list[Definition]) -> None:
    """A view may need another, so those that fail are tried again while any succeeds."""
    while definitions:
        failed, cause = [], None
        for each in definitions:
            try:
                _create(owner, each)
            except SqlError as error:
                failed.append(each)
                cause = error
        if cause and len(failed) == len(definitions):
            raise cause
        definitions = failed


def define_broken_views(owner: Link, views: list[Definition]) -> None:
    """Each is made over stand-ins, so nothing that it reads may be there yet."""
    while views:
        is_read = {v.name: any(quote(v.name) in o.ddl for o in views if o is not v) for v in views}
        first, *views = sorted(views, key=lambda view: is_read[view.name])
        _create_over_stand_ins(owner, first)


def exact_ddl(owner: Link, table: Table) -> str:
    """SHOW CREATE TABLE prints `?` for an emoji in an expression, an ENUM or a SET."""
    ddl = table_ddl(owner, table.name)
    for start, stored in owner.rows(_EXPRESSIONS, table.name, table.name) if "????" in ddl else ():
        ddl = _with_emoji_of(stored, ddl, start)
    for column in table.columns:
        kind = column.type.partition("(")[0]
        if kind in ("enum", "set") and "?" in column.type:
            start = re.escape(f"\n  {quote(column.name)} {kind}(")
            if found := re.search(rf"{start}((?:{_LABEL},?)+)\)", ddl):
                count = len(re.findall(_LABEL, found[1]))
                numbers = [n + 1 if kind == "enum" else 2**n for n in range(count)]
                labels = _labels(owner, table, column.name, numbers)
                ddl = ddl[: found.start(1)] + ",".join(labels) + ddl[found.end(1) :]
    return ddl


def _with_emoji_of(stored: str, ddl: str, start: str) -> str:
    """The catalog has each byte of the expression as a character, and `ddl` a `?` for each."""
    place = ddl.find(f"\n  {start}")
    expression = stored.encode("latin-1", "replace").decode(errors="replace")
    for run in _UNPRINTED.findall(expression) if place >= 0 else ():
        printed = "?" * len(run.encode())
        if (place := ddl.find(printed, place)) < 0:
            break
        ddl = ddl[:place] + run + ddl[place + len(printed) :]
        place += len(run)
    return ddl


def _labels(owner: Link, table: Table, column: str, numbers: list[int]) -> list[str]:
    owner.run(
        f"CREATE TEMPORARY TABLE {_SAMPLE} SELECT {quote(column)} AS label"
        f" FROM {table.reference} LIMIT 0"
    )
    owner.run(f"INSERT INTO {_SAMPLE} VALUES {', '.join(f'({n})' for n in numbers)}")
    rows = owner.rows(f"SELECT QUOTE(CONVERT(label USING utf8mb4)) FROM {_SAMPLE} ORDER BY label+0")
    owner.run(f"DROP TEMPORARY TABLE {_SAMPLE}")
    return [label for (label,) in rows]


def _create(owner: Link, each: Definition) -> None:
    owner.rows(
        "SET sql_mode = %s, collation_connection = %s, time_zone = %s",
        each.sql_mode or "",
        each.collation or "utf8mb4_0900_ai_ci",
        each.time_zone or "+00:00",
    )
    owner.run(each.ddl)


def _create_over_stand_ins(owner: Link, view: Definition) -> None:
    names = {name.lower().rstrip() for name in _NAME.findall(view.ddl)}
    columns = ", ".join(f"`{name}` TEXT" for name in names if 0 < len(name) <= _LONGEST_NAME)
    made: dict[str, str] = {}
    while True:
        try:
            _create(owner, view)
            break
        except SqlError as error:
            missing = _MISSING.get(error.code or "")
            if not (found := missing and missing.match(error.message)):
                raise
            if error.code == "1146":
                what, body = f"TABLE {quote(found[1])}", f"({columns}) ENGINE=MyISAM"
            else:
                arguments = ", ".join(f"a{n} TEXT" for n in range(int(found[2] or 0)))
                what, body = f"FUNCTION {quote(found[1])}", f"({arguments}) {_NO_WORK}"
            if made.get(what) == body or (error.code == "1318" and what not in made):
                raise
        if what in made:
            owner.run(f"DROP {what}")
        made[what] = body
        owner.run(f"CREATE {what} {body}")
    for what in made:
        owner.run(f"DROP {what}")
