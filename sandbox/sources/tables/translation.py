"""SQLite's expressions and queries in another engine's SQL, by sqlglot."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from dialects.base import Dialect
from dialects.errors import SqlError
from sandbox.sources.formats import SQLITE
from sandbox.sources.tables.design import Field, Kind
from sandbox.sources.tables.naming import folded, same

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WHOLE = (exp.Count, exp.Length)
_KEEPS_WHOLE = (exp.Paren, exp.Neg, exp.Sum, exp.Min, exp.Max, exp.Abs)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod)
_CONDITIONS = (exp.Where, exp.Having, exp.And, exp.Or, exp.Not)


class Named(NamedTuple):
    """A column in the engine."""

    name: str
    kind: Kind | None = None


def parsed(sql: str) -> Any:
    """Raises `SqlError`, as all here do for what cannot be translated."""
    try:
        return sqlglot.parse_one(sql, read=SQLITE)
    except (SqlglotError, RecursionError):
        raise SqlError("other", "its SQL could not be parsed") from None


def translated(
    tree: Any,
    dialect: Dialect,
    columns: Mapping[str, Named],
    tables: Mapping[str, str] | None = None,
) -> str:
    """`columns` and `tables` go by `same` of SQLite's names. Without `tables` there is one."""
    root = exp.Paren(this=tree)
    own = {same(node.alias) for node in root.find_all(exp.Alias)}
    own |= {same(c.name) for node in root.find_all(exp.TableAlias) for c in node.columns}
    for column in list(root.find_all(exp.Column)):
        known = column.is_star or same(column.name) in columns or same(column.name) in own
        if not known and not column.table and column.this.quoted:
            column.replace(exp.Literal.string(column.name))  # as SQLite reads "text"

    def kind_of(node: Any) -> Kind | None:
        found = columns.get(same(node.name)) if isinstance(node, exp.Column) else None
        return found.kind if found else None

    divides_whole = sqlglot.Dialect.get_or_raise(dialect.sqlglot_name).TYPED_DIVISION
    for node in reversed(list(root.dfs())):
        if (meant := _as_sqlite_means(node, kind_of, divides_whole)) is not node:
            node.replace(meant)
    for n, node in enumerate(root.find_all(exp.Subquery), 1):
        is_read = isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this"
        if is_read and not node.alias and isinstance(node.this, exp.Select | exp.SetOperation):
            node.set("alias", exp.TableAlias(this=exp.to_identifier(f"subquery_{n}")))
    _rename(root, dialect, columns, tables)
    try:
        return str(
            root.this.sql(dialect.sqlglot_name, unsupported_level=ErrorLevel.RAISE, comments=False)
        )
    except (SqlglotError, ValueError, RecursionError) as error:
        raise SqlError("other", str(error)) from None


def default_of(field: Field, dialect: Dialect) -> str:
    tree = parsed(field.default or "NULL").unnest()
    if isinstance(tree, exp.Column):  # a bare word is text here
        tree = exp.Literal.string(tree.name)
    if isinstance(tree, exp.Boolean):
        tree = exp.Literal.number(int(tree.this))
    if isinstance(tree, exp.Literal):
        if field.kind == "text":
            tree = exp.Literal.string(tree.name)
        elif field.kind in ("date", "timestamp") and _DAY.match(tree.name):
            tree = exp.cast(tree, field.kind)
        elif field.kind == "integer" and re.fullmatch(r"-?\d+(\.0*)?", tree.name):
            return str(tree.name.partition(".")[0])
        elif field.kind in ("float", "decimal") and (
            tree.is_number or _NUMBER.fullmatch(tree.name)
        ):
            return str(tree.name)
        else:
            raise SqlError("other", f"it is no {field.kind} value")
    return f"({translated(tree, dialect, {})})"


def _as_sqlite_means(node: Any, kind_of: Callable[[Any], Kind | None], divides_whole: bool) -> Any:
    """Where the same words mean something else elsewhere, and sqlglot leaves them."""
    if isinstance(node, exp.Like):
        return exp.ILike(**node.args)
    if isinstance(node, exp.Div) and not divides_whole and _is_whole(node, kind_of):
        divisor = exp.Nullif(this=node.expression, expression=exp.Literal.number(0))
        return exp.IntDiv(this=node.this, expression=divisor)
    if isinstance(node, exp.Boolean) and isinstance(node.parent, exp.EQ | exp.NEQ | exp.In):
        return exp.Literal.number(int(node.this))
    if isinstance(node.parent, _CONDITIONS) and kind_of(node) == "integer":
        return exp.Paren(this=exp.NEQ(this=node.copy(), expression=exp.Literal.number(0)))
    if isinstance(node, exp.Anonymous) and node.name.lower() == "datetime":
        words = [each.name.lower() if each.is_string else None for each in node.expressions]
        if words in ([], ["now"], ["now", "localtime"]):
            return exp.CurrentTimestamp()
    if isinstance(node, exp.Date) and node.find(exp.CurrentTimestamp) and not node.expressions:
        return node if node.args.get("zone") else exp.CurrentDate()
    return node


def _is_whole(node: Any, kind_of: Callable[[Any], Kind | None]) -> bool:
    if isinstance(node, _ARITHMETIC):
        return _is_whole(node.this, kind_of) and _is_whole(node.expression, kind_of)
    if isinstance(node, _KEEPS_WHOLE):
        return _is_whole(node.this, kind_of)
    return isinstance(node, _WHOLE) or node.is_int or kind_of(node) == "integer"


def _rename(
    root: Any, dialect: Dialect, columns: Mapping[str, Named], tables: Mapping[str, str] | None
) -> None:
    """SQLite ignores case, so each name gets one spelling throughout."""
    for node in root.find_all(exp.Table, exp.Column):
        node.set("db", None)
        if tables is None:
            node.set("table", None)
    of_tables = dict(tables or {})
    of_columns = {key: column.name for key, column in columns.items()}
    for node in root.find_all(exp.Identifier):
        whole = isinstance(node.parent, exp.Table | exp.TableAlias) and node.arg_key == "this"
        spellings = of_tables if whole or node.arg_key == "table" else of_columns
        node.set("this", spellings.setdefault(same(node.name), folded(node.name, dialect.storage)))
        node.set("quoted", True)
