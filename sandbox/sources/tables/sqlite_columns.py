"""Chooses a type for a SQLite column from the values that it holds, whatever it declares."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from dialects.base import Storage
from dialects.values import Row
from sandbox.files.csv_table import MISSING
from sandbox.files.record import counted, examples
from sandbox.files.text import AS_WINDOWS
from sandbox.sources.tables.design import Field, Kind

Query = Callable[[str], list[Row]]

_FEW_SPELLINGS = 3
_FEW_SHARE = 0.02
_WIDE_DECIMAL = (29, 10)
_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC)\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)", re.I)
_DECLARED: tuple[tuple[Kind, str], ...] = (
    ("integer", "INT|BOOL"),
    ("timestamp", "DATETIME|TIMESTAMP"),
    ("date", "DATE"),
    ("float", "REAL|FLOA|DOUB|NUM|DEC"),
    ("binary", "BLOB"),
)
_NUMBERS = ("integer", "huge", "real")
_MOMENTS = ("day", "moment", "zoned")


class Survey(NamedTuple):
    field: Field
    select: str
    """Gives the values as they are to be stored."""
    notes: list[str]


class Column:
    """`name` is the column's own, and `table` and `quoted` are as SQL has them."""

    def __init__(
        self, query: Query, storage: Storage, table: str, name: str, quoted: str, declared: str
    ) -> None:
        self._query, self._storage = query, storage
        self._table, self._c, self._declared = table, quoted, declared
        self._expected = next((k for k, sign in _DECLARED if re.search(sign, declared, re.I)), None)
        self._class = self._classifier()
        found = query(
            f"SELECT {self._class}, count(*), max(length(CAST({quoted} AS BLOB)))"
            f" FROM {table} GROUP BY 1"
        )
        self._counts = Counter({row[0]: row[1] for row in found})
        self._has_null = bool(self._counts.pop("null", 0))
        self._field = Field(name, "text", length=max((row[2] or 0 for row in found), default=0))
        self._select = quoted
        self._notes: list[str] = []

    def survey(self, *, required: bool, identifies: bool) -> Survey:
        """If it `identifies` rows, no value that says something is given up."""
        field = self._field
        field.kind, usual = self._kind(identifies)
        odd = f"{self._class} NOT IN ({_strings(('null', *usual))})"
        if count := self._counts.total() - self._count(usual):
            self._select = f"CASE WHEN {odd} THEN NULL ELSE {self._select} END"
            self._changed(count, f"became NULL in a column of type {field.kind}", odd)
            self._has_null = True
        if field.kind == "text":
            self._fit_text()
        if field.kind in ("text", "binary") and not self._storage.holds_empty:
            empty = f"length(CAST({self._c} AS BLOB)) = 0"
            if count := self._where(empty):
                self._select = f"CASE WHEN {empty} THEN NULL ELSE {self._select} END"
                self._changed(count, "became NULL, since this engine has no empty string")
                self._has_null = True
        field.nullable = self._has_null or not required
        return Survey(field, self._select, self._notes)

    def _classifier(self) -> str:
        """SQL that names the class of a value."""
        c = self._c
        infinite = "real" if self._storage.holds_nan else "infinite"
        moments = ""
        if self._expected in ("date", "timestamp"):
            day = f"substr({c}, 1, 10)"
            plain = f"substr({c}, 20) NOT GLOB '?*[^0-9]*' AND substr({c}, 20, 1) IN ('', '.')"
            moments = f"""WHEN {c} >= '0001' AND date({day}, '+0 days') = {day}
                AND substr({c}, 11, 1) IN ('', ' ', 'T') AND substr({c}, 12, 2) < '24'
                AND datetime({c}) NOT NULL THEN CASE WHEN length({c}) = 10 THEN 'day'
                WHEN length({c}) IN (16, 19) AND {c} GLOB '*:[0-9][0-9]'
                    OR length({c}) > 20 AND {plain} AND substr({c}, 17, 1) = ':' THEN 'moment'
                ELSE 'zoned' END"""
        return f"""CASE typeof({c})
            WHEN 'integer' THEN iif({c} BETWEEN -{2**53} AND {2**53}, 'integer', 'huge')
            WHEN 'real' THEN iif(abs({c}) = 9e999, '{infinite}', 'real')
            WHEN 'text' THEN CASE WHEN {has_nul(c)} THEN 'nul' {moments}
                WHEN length({c}) < 9 AND lower(trim({c})) IN ({_strings(sorted(MISSING))})
                THEN 'missing' ELSE 'text' END
            ELSE typeof({c}) END"""

    def _kind(self, identifies: bool) -> tuple[Kind, tuple[str, ...]]:
        """With the classes of value that it keeps."""
        counts, everything = self._counts, tuple(self._counts)
        if set(counts) <= {"missing"}:
            if (self._expected in (None, "binary") and counts) or not self._alike((), identifies):
                return "text", everything
            kind = self._expected or "text"
            return (self._number() if kind == "float" else kind), ()
        if self._count(_NUMBERS) and self._alike(_NUMBERS, identifies):
            return self._number(), _NUMBERS
        if self._count(_MOMENTS[:2]) > counts["zoned"] and self._alike(_MOMENTS, identifies):
            if not (identifies and self._spells_a_moment_twice()):
                return self._moment(), _MOMENTS
            self._notes.append("it is a key that spells one time in two ways, so it is text")
            return "text", everything
        if counts["blob"] * 2 >= counts.total() or (counts["blob"] and identifies):
            if others := counts.total() - counts["blob"]:
                self._changed(others, "became bytes, as the others are")
            return "binary", everything
        if self._count(_NUMBERS):
            self._notes.append("it mixes numbers and text, so it is text and sorts as text")
            self._field.altered = True
        elif self._expected in ("date", "timestamp"):
            self._notes.append("too many values are not dates without a time zone, so it is text")
        return "text", everything

    def _alike(self, usual: tuple[str, ...], identifies: bool) -> bool:
        """Whether the values of other classes say nothing, or are few."""
        odd = self._counts.total() - self._count((*usual, "missing"))
        if identifies:
            return not odd and self._spellings(usual) <= 1
        if odd <= _FEW_SHARE * self._count(usual):
            return True
        return odd < self._count(usual) and self._spellings((*usual, "missing")) <= _FEW_SPELLINGS

    def _number(self) -> Kind:
        found = _DECIMAL.search(self._declared)
        if found and self._fits(int(found[1]), int(found[2])):
            return "decimal"
        if not self._counts["real"] and self._count(_NUMBERS):
            return "integer"
        if self._counts["huge"]:
            if self._fits(*_WIDE_DECIMAL):
                return "decimal"
            self._changed(self._counts["huge"], "became the nearest float")
        return "float"

    def _fits(self, precision: int, scale: int) -> bool:
        c = self._c
        self._field.digits = precision, scale
        if not (0 < precision <= self._storage.decimal_digits and scale <= precision):
            return False
        large = f"abs({c} + 0.0) >= 1e{precision - scale}"
        fine = f"typeof({c}) = 'real' AND {c} <> round({c}, {scale})"
        return not self._where(f"{self._class} IN ({_strings(_NUMBERS)}) AND ({large} OR {fine})")

    def _without_zone(self) -> str:
        utc = f"strftime('%Y-%m-%d %H:%M:%f', {self._c})"
        return f"iif({self._class} = 'zoned', {utc}, {self._c})"

    def _spells_a_moment_twice(self) -> bool:
        whole = "replace(utc, 'T', ' ') || substr('0000-00-00 00:00:00.000000', length(utc) + 1)"
        [(twice,)] = self._query(
            f"SELECT count(DISTINCT written) > count(DISTINCT substr({whole}, 1, 26))"
            f" FROM (SELECT {self._c} AS written, {self._without_zone()} AS utc FROM {self._table})"
        )
        return bool(twice)

    def _moment(self) -> Kind:
        if count := self._counts["zoned"]:
            self._select = self._without_zone()
            self._changed(count, "became a time in UTC", f"{self._class} = 'zoned'")
        timed = self._count(_MOMENTS[1:]) or self._expected == "timestamp"
        return "timestamp" if timed else "date"

    def _fit_text(self) -> None:
        if count := self._counts["blob"]:
            self._changed(count, "of bytes became text")
        suspect = (self._counts["nul"] or count) and not self._storage.holds_nul
        if suspect and (count := self._where(has_nul(self._c))):
            self._changed(count, "had U+0000, which this engine cannot hold, replaced by U+FFFD")

    def _changed(self, count: int, how: str, where: str | None = None) -> None:
        shown = ""
        if where:
            sql = f"SELECT DISTINCT substr(quote({self._c}), 1, 40) FROM {self._table}"
            values = [_text(row[0]) for row in self._query(f"{sql} WHERE {where} LIMIT 4")]
            shown = f" ({examples(values, 3)})"
        self._notes.append(f"{counted(count, 'value')}{shown} {how}")
        self._field.altered = True

    def _count(self, classes: tuple[str, ...]) -> int:
        return sum(self._counts[each] for each in classes)

    def _where(self, condition: str) -> int:
        return int(self._query(f"SELECT count(*) FROM {self._table} WHERE {condition}")[0][0])

    def _spellings(self, usual: tuple[str, ...]) -> int:
        """How many different values there are of other classes, as far as that matters."""
        if self._counts.total() == self._count(usual):
            return 0
        others = f"{self._class} NOT IN ({_strings(('null', *usual))})"
        sql = f"SELECT DISTINCT {self._c} COLLATE BINARY FROM {self._table} WHERE {others}"
        return int(self._query(f"SELECT count(*) FROM ({sql} LIMIT {_FEW_SPELLINGS + 1})")[0][0])


def has_nul(column: str) -> str:
    """Text is not searched as bytes, of which every other is zero in a UTF-16 database."""
    return f"instr({column}, iif(typeof({column}) = 'blob', x'00', char(0)))"


def _strings(words: Iterable[str]) -> str:
    return ", ".join(f"'{word}'" for word in words)


def converter(field: Field, storage: Storage) -> Callable[[Any], Any] | None:
    """From what the survey's `select` gives to what the loader takes."""
    if field.kind == "text" and field.altered and not storage.holds_nul:
        return lambda cell: _text(cell).replace("\0", "\ufffd")
    return _CONVERTERS.get(field.kind)


def _text(cell: Any) -> str:
    return (
        cell if isinstance(cell, str) and cell.isascii() else _bytes(cell).decode(errors=AS_WINDOWS)
    )


def _bytes(cell: Any) -> bytes:
    return cell if isinstance(cell, bytes) else str(cell).encode(errors="surrogateescape")


_CONVERTERS: dict[Kind, Callable[[Any], Any]] = {
    "float": float,
    "decimal": lambda cell: Decimal(repr(cell)),
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "text": _text,
    "binary": _bytes,
}
