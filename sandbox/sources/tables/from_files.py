"""Loads one CSV or Parquet file as the table of its name, which a script may have created."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from typing import Any

from dialects.base import Dialect, Loader
from dialects.errors import LoadError, SqlError
from dialects.values import Row
from sandbox.files.csv_table import MISSING, BadRow, CsvTable
from sandbox.files.record import counted, examples, quoted
from sandbox.files.text import AS_WINDOWS, open_text
from sandbox.sources.formats import Format
from sandbox.sources.parts import Part
from sandbox.sources.progress import Progress
from sandbox.sources.tables.cells import PARSERS, Ambiguous, Guess, Style, reader
from sandbox.sources.tables.design import Design, Field
from sandbox.sources.tables.naming import same
from sandbox.sources.tables.parquet import read_parquet
from sandbox.sources.tables.target import Target, table_names

_NUMBER_OR_DATE = re.compile(r"int(?!erval)|^(num|dec|real|float|double|binary_|date|timest)", re.I)
_TOTAL = re.compile(r"\W*(grand )?(totals?|sum)\W*", re.I)
_YEARS = range(1800, 2201)

Rows = Callable[[], Iterator[Row]]


def load_table(part: Part, dialect: Dialect, loader: Loader, progress: Progress) -> None:
    name, declared = _existing(part.stem, dialect, loader)
    if part.format is Format.PARQUET:
        _store(part, name, declared, *read_parquet(part, dialect, loader.note), dialect, loader)
    else:
        typed = declared and {same(c) for c in declared if _NUMBER_OR_DATE.search(declared[c])}
        try:
            with open_text(part.path, AS_WINDOWS, newline="") as text:
                fields, rows = _read_csv(part, CsvTable(text, part.name), typed, dialect, loader)
                _store(part, name, declared, fields, rows, dialect, loader)
        except (BadRow, Ambiguous) as error:
            raise LoadError(part.name, error.line, error.cause) from None
        except UnicodeError as error:
            raise LoadError(part.name, None, f"it is not valid text: {error}") from None
    progress.advance(part.size)


def _existing(stem: str, dialect: Dialect, loader: Loader) -> tuple[str, dict[str, str] | None]:
    """Its quoted name, and the type of each column."""
    names = table_names(dialect, loader)
    as_written = [stem] if names.is_free(stem) else []
    for name in map(dialect.quote, dict.fromkeys([names.fresh(stem), *as_written])):
        try:
            found = loader.execute(f"SELECT * FROM {name} WHERE 1 = 0")
        except SqlError:
            continue
        if describe := dialect.storage.describe_table:
            return name, {row[1]: row[2] for row in loader.execute(describe.format(name)).rows}
        return name, {column.name: column.type for column in found.columns or ()}
    return stem, None


def _store(
    part: Part,
    name: str,
    declared: Collection[str] | None,
    fields: list[Field],
    rows: Rows,
    dialect: Dialect,
    loader: Loader,
) -> None:
    counts = Counter(same(field.name) for field in fields)
    if repeated := [field.name for field in fields if counts[same(field.name)] > 1]:
        raise LoadError(part.name, None, f"repeated columns: {examples(repeated)}")
    if declared is None:
        target = Target(dialect, loader)
        target.claim([part.stem])
        target.load(Design(part.stem, fields), rows)
        return
    by_name = {same(column): column for column in declared}
    if unknown := [field.name for field in fields if same(field.name) not in by_name]:
        raise LoadError(part.name, 1, f"the table {part.stem} has no column {quoted(unknown[0])}")
    loader.insert(name, [dialect.quote(by_name[same(field.name)]) for field in fields], rows())


def _read_csv(
    part: Part, table: CsvTable, typed: Collection[str] | None, dialect: Dialect, loader: Loader
) -> tuple[list[Field], Rows]:
    """In a table that exists, only the `typed` columns are read as numbers or dates."""
    guesses = _surveyed(part, table, typed, dialect, loader)
    proven = {guess.proven for guess in guesses}
    if typed is None:
        _check_header(part, table, [guess.settled(proven)[1] for guess in guesses], loader)
    fields, readers, places = [], [], []
    for place, guess in enumerate(guesses):
        if not table.header[place] and not guess.length:
            continue
        kind, style = guess.settled(proven)
        is_typed = bool(style) or same(guess.name) in (typed or ())
        if is_typed and guess.missing:
            cells_read = f"{counted(guess.missing, 'cell')} such as NA became NULL"
            loader.note(f"{part.stem}.{guess.name}: {cells_read}.")
        if typed is None and (stray := guess.stray):
            cause = f"line {stray[0]} has {quoted(stray[1])}"
            loader.note(f"{part.stem}.{guess.name}: it is text and sorts as text, since {cause}.")
        places.append(place)
        fields.append(Field(guess.name, kind, length=guess.length))
        if style:  # An existing column gets text, so that a decimal keeps all its digits.
            readers.append(reader(style, PARSERS[kind] if typed is None else str))
        else:
            readers.append(_present if is_typed else _stripped if table.spaced else _text)

    def rows() -> Iterator[Row]:
        for _, cells in table.rows():
            yield tuple([read(cells[n]) for n, read in zip(places, readers, strict=True)])

    return fields, rows


def _check_header(part: Part, table: CsvTable, styles: list[Style | None], loader: Loader) -> None:
    """A file without a header would lose its first row. Years and 1, 2, 3 may be names, though."""
    typed = [(style, name) for style, name in zip(styles, table.header, strict=True) if style]
    if all(name.lower() in MISSING for _, name in typed) and not table.header_stands_out:
        loader.note(
            f"{part.name}: line {table.line} ({examples(table.header)}) was taken as the header,"
            " though it looks like the rows. If it is one, add a header."
        )
    if not typed or not all(style.standard(name) for style, name in typed):
        return
    numbers = [float(style.standard(name) or 0) for style, name in typed if style.point]
    rising = all(styles[-len(typed) :]) and all(a < b for a, b in pairwise(numbers))
    are_steps = rising and (len(numbers) > 1 or numbers == [0])
    if len(numbers) < len(typed) or not (are_steps or all(n in _YEARS for n in numbers)):
        cause = "it looks like a row of values; add a line above it that names the columns"
        raise BadRow(part.name, table.line, cause)
    loader.note(f"{part.name}: line {table.line} was taken as the header, though it has numbers.")


def _surveyed(
    part: Part, table: CsvTable, typed: Collection[str] | None, dialect: Dialect, loader: Loader
) -> list[Guess]:
    names = [name or f"column_{n}" for n, name in enumerate(table.header, 1)]
    guesses = [Guess(name, table.separator) for name in names]
    guessed = [(n, g) for n, g in enumerate(guesses) if typed is None or same(g.name) in typed]
    line, cells = table.line, [""]
    for line, cells in table.rows() if guessed else ():
        if not dialect.storage.holds_nul and "\0" in "".join(cells):
            raise BadRow(part.name, line, f"{dialect.title} cannot hold a NUL character; remove it")
        for place, guess in guessed:
            guess.see(line, cells[place])
    if table.line > 1:
        loader.note(f"{part.name}: line {table.line} was taken as the header.")
    if _TOTAL.fullmatch(next(filter(None, cells), "")):
        loader.note(f"{part.name}: line {line} looks like a total, and was loaded as a row.")
    return guesses


def _text(cell: str) -> Any:
    return cell or None


def _stripped(cell: str) -> Any:
    return cell.strip() or None


def _present(cell: str) -> Any:
    return None if cell.strip().lower() in MISSING else cell
