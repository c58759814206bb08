"""Mutants: answers that are made from the gold by one small change, and so are probably wrong.

They are edits of the gold's own text. Whoever uses one must still find out whether it runs, and
whether it differs from the gold.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple, TypeVar

from dialects.base import Dialect
from dialects.functions import names
from dialects.results import Fetch, Table
from dialects.values import Row
from dialects.words import Word, words_of
from sandbox.copies.database import Database

T = TypeVar("T")

MOST_MUTANTS = 60
NOTHING = "SELECT 1"

_SAMPLE = Fetch(100, 2**18)
_VALUES_TRIED = 2
_SIZED_TYPES = names("""
    binary bit char character datetime datetime2 dec decimal float nchar number numeric nvarchar
    time timestamp timestamptz varbinary varchar varchar2 varying""")
_AFTER_A_CONDITION = names("""
    ; do except fetch for group having intersect limit loop minus offset on option order qualify
    returning union window""")
_BEFORE_A_MESSAGE = names("exception notice raise warning message message_text abort fail")
_BEFORE_A_STEP = names("; begin then else")
_STEPS = names("insert update delete set raise signal perform call new")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DIGITS = re.compile(r"(?<!\d)\d{1,18}(?!\d)")

Samples = Mapping[Table, Sequence[Row]]
"""The first rows of each table that the gold names."""


class Mutant(NamedTuple):
    sql: tuple[str, ...]
    change: str
    """Completes "The gold ...", as in `with 3 in place of 2`."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


_Editor = Callable[[str, list[Word]], Iterator[_Edit]]


def mutants_of(gold: Sequence[str], database: Database) -> list[Mutant]:
    """Raises `ScriptFailed` if the set-up fails."""
    syntax = database.dialect.syntax
    named = {word.text for sql in gold for word in words_of(sql, syntax)}
    with database.connect() as copy, database.notes.inspecting():
        samples = {
            table: copy.connection.read_table(table, _SAMPLE).rows
            for table in copy.connection.catalog().tables
            if table.name.rpartition(".")[2].lower() in named
        }
    return mutants(database.statements(gold), database.dialect, samples)


def mutants(statements: Sequence[str], dialect: Dialect, samples: Samples) -> list[Mutant]:
    """Always the same ones. The kinds take turns, so that a long gold gets some of each."""
    editors = (partial(_other_constants, samples), _lost_conditions, _lost_rules, _lost_steps)
    kinds = [
        *(_edited(statements, dialect, editor) for editor in editors),
        _lost_statements(statements),
        _in_a_comment(statements),
        _dropped_tables(statements, dialect, samples),
    ]
    found = {mutant.sql: mutant for mutant in islice(_in_turn(kinds), MOST_MUTANTS)}
    return [mutant for sql, mutant in found.items() if sql != tuple(statements)]


def _edited(statements: Sequence[str], dialect: Dialect, editor: _Editor) -> Iterator[Mutant]:
    def of_statement(index: int, sql: str) -> Iterator[Mutant]:
        for start, end, text in _edits(sql, dialect, editor):
            old = _shown(sql[start:end])
            change = f"with {_shown(text)} in place of {old}" if text else f"without {old}"
            edited = f"{sql[:start]}{text or ' '}{sql[end:]}".rstrip()
            yield Mutant((*statements[:index], edited, *statements[index + 1 :]), change)

    return _in_turn(of_statement(*pair) for pair in enumerate(statements[:MOST_MUTANTS]))


def _edits(sql: str, dialect: Dialect, editor: _Editor) -> Iterator[_Edit]:
    """Of a statement, and of a routine's body in quotes."""
    words = words_of(sql, dialect.syntax)
    yield from editor(sql, words)
    for before, word in pairwise(words):
        if word.kind == "string" and sql[word.start] == "'" and before[:2] == ("name", "as"):
            body = sql[word.start + 1 : word.end - 1].replace("''", "'")
            for start, end, text in editor(body, words_of(body, dialect.syntax)):
                first, last = (word.start + 1 + n + body.count("'", 0, n) for n in (start, end))
                yield _Edit(first, last, text.replace("'", "''"))
        elif word.kind == "string" and sql[word.start] == "$":
            offset = sql.index("$", word.start + 1) + 1
            body = sql[offset : word.end - (offset - word.start)]
            for start, end, text in editor(body, words_of(body, dialect.syntax)):
                yield _Edit(offset + start, offset + end, text)


def _other_constants(samples: Samples, sql: str, words: list[Word]) -> Iterator[_Edit]:
    def of_word(index: int, word: Word) -> Iterator[_Edit]:
        old = sql[word.start : word.end]
        others = chain(_neighbours(word, old), _values_of_its_column(samples, words, index))
        return (_Edit(word.start, word.end, text) for text in others if text != old)

    constants = (pair for pair in enumerate(words) if _is_a_value(words, pair[0]))
    return _in_turn(of_word(*pair) for pair in islice(constants, MOST_MUTANTS))


def _is_a_value(words: list[Word], index: int) -> bool:
    """Not a type's size, a column's position, a parameter or an error's wording."""
    word, before = words[index], [each.text for each in words[max(index - 4, 0) : index]]
    if word.kind == "string":
        return _BEFORE_A_MESSAGE.isdisjoint(before[-2:]) and before[-1:] != ["sqlstate"]
    if word.kind != "number":
        return word[:2] in (("name", "true"), ("name", "false"))
    lead = before[:-2] if before[-1:] == [","] else before
    is_size = len(lead) > 1 and lead[-1] == "(" and lead[-2] in _SIZED_TYPES
    return not is_size and lead[-1:] != ["by"] and before[-1:] != ["$"]


def _neighbours(word: Word, old: str) -> Iterator[str]:
    if word.kind == "name":
        yield "FALSE" if word.text == "true" else "TRUE"
    elif word.kind == "string" and not old.endswith("'"):
        return
    elif day := _DATE.search(old):
        with suppress(ValueError, OverflowError):
            for days in (1, -1):
                yield old.replace(day[0], str(date.fromisoformat(day[0]) + timedelta(days)), 1)
    elif digits := _DIGITS.search(old):
        number = int(digits[0])
        for other in (number + 1, number - 1) if number else (1,):
            yield f"{old[: digits.start()]}{other}{old[digits.end() :]}"
    elif word.kind == "string":
        yield f"{old[:-1]}x'"


def _values_of_its_column(samples: Samples, words: list[Word], index: int) -> Iterator[str]:
    """In `team = 'a'`, a made-up team matches no row, which even a count would notice."""
    if index < 2 or words[index - 1].text != "=":
        return
    values = {
        row[position]
        for table, rows in samples.items()
        for position, column in enumerate(table.columns)
        if column.name.lower() == words[index - 2].text
        for row in rows
        if type(row[position]) is (str if words[index].kind == "string" else int)
    }
    others = (each for each in sorted(values) if str(each).lower() != words[index].text)
    plain = (each for each in others if not re.search(r"['\\$]", str(each)))
    for value in islice(plain, _VALUES_TRIED):
        yield f"'{value}'" if isinstance(value, str) else str(value)


def _lost_conditions(sql: str, words: list[Word]) -> Iterator[_Edit]:
    for index, word in enumerate(words[:-1]):
        if word[:2] in (("name", "where"), ("name", "having")):
            parts = _conditions(words, index + 1)
            if parts:
                yield _Edit(word.start, parts[-1][-1].end)
        elif word[:2] == ("name", "check") and words[index + 1].text == "(":
            parts = _conditions(words, index + 2) if index + 2 < len(words) else []
        else:
            continue
        for earlier, later in pairwise(parts):
            if earlier is parts[0]:
                yield _Edit(earlier[0].start, later[0].start)
            yield _Edit(earlier[-1].end, later[-1].end)


def _conditions(words: list[Word], start: int) -> list[list[Word]]:
    """Those that AND and OR join, from `start` to the end of the clause."""
    parts: list[list[Word]] = [[]]
    depth, open_cases, in_between = words[start].depth, 0, False
    for word in islice(words, start, None):
        key = word.text if word.depth == depth and word.kind in ("name", "mark") else ""
        open_cases += (key == "case") - (key == "end")
        if word.depth < depth or open_cases < 0 or key in _AFTER_A_CONDITION:
            break
        if key in ("and", "or") and not (open_cases or in_between):
            parts.append([])
        else:
            parts[-1].append(word)
            in_between = key == "between" or (in_between and key != "and")
    return [part for part in parts if part]


def _lost_rules(sql: str, words: list[Word]) -> Iterator[_Edit]:
    """UNIQUE and NOT NULL."""
    keys = [word.text if word.kind in ("name", "mark") else "" for word in words]
    for index, word in enumerate(words[1:], 1):
        if keys[index : index + 2] == ["not", "null"] and keys[index - 1] == "set":
            yield _Edit(words[index - 1].start, words[index + 1].end, "DROP NOT NULL")
        elif keys[index : index + 2] == ["not", "null"] and keys[index - 1] != "is":
            yield _Edit(word.start, words[index + 1].end)
        elif keys[index] == "unique":
            yield _Edit(word.start, word.end)
            if clause := _clause_around(words, index):
                yield clause


def _clause_around(words: list[Word], index: int) -> _Edit | None:
    """In `(a INT, CONSTRAINT one UNIQUE (a))`, from the comma to the end of the constraint."""
    depth = words[index].depth
    first = index - 2 if index > 2 and words[index - 2].text == "constraint" else index
    first -= words[first - 1].text == "add"
    if words[first - 1].text != ",":
        return None
    ends = (n for n in range(index, len(words)) if _ends_a_clause(words[n], depth))
    return _Edit(words[first - 1].start, words[next(ends, len(words)) - 1].end)


def _ends_a_clause(word: Word, depth: int) -> bool:
    return word.depth < depth or (word.depth == depth and word[:2] == ("mark", ","))


def _lost_steps(sql: str, words: list[Word]) -> Iterator[_Edit]:
    """The statements inside a trigger or a routine."""
    start = None
    for before, word in pairwise(words):
        if start is None and before.text in _BEFORE_A_STEP and word.text in _STEPS:
            start = word.start
        elif start is not None and word[:2] == ("mark", ";"):
            yield _Edit(start, word.end)
            start = None


def _lost_statements(statements: Sequence[str]) -> Iterator[Mutant]:
    for index, sql in enumerate(statements if len(statements) > 1 else ()):
        yield Mutant((*statements[:index], *statements[index + 1 :]), f"without {_shown(sql)}")


def _in_a_comment(statements: Sequence[str]) -> Iterator[Mutant]:
    comment = "".join(f"-- {line}\n" for sql in statements for line in sql.splitlines())
    yield Mutant((comment + NOTHING,), "inside a comment")


def _dropped_tables(
    statements: Sequence[str], dialect: Dialect, samples: Samples
) -> Iterator[Mutant]:
    """A test that expects an error takes a missing table for a constraint at work."""
    for table in () if all(map(dialect.looks_like_read, statements)) else samples:
        drop = f"DROP TABLE {'.'.join(map(dialect.quote, table.name.split('.')))}"
        for sql in (drop, f"{drop} CASCADE"):
            yield Mutant((sql,), f"replaced by {sql}")


def _in_turn(sources: Iterable[Iterator[T]]) -> Iterator[T]:
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def _shown(sql: str) -> str:
    text = " ".join(sql.split())
    return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"
