"""A CSV file as a header and rows. Every CSV that the product reads comes through here."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple, TextIO

from sandbox.files.record import BadFile, counted, fold, quoted

_FORMULA_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "none", "nat", "\\n", "-", "?", *_FORMULA_ERRORS}
)
"""In lower case. Among numbers or dates these say that there is no value; in text they are text."""

_SEPARATORS = ("\t", ";", "|", ",")  # a comma is the likeliest to be part of a value
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.I)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
LONGEST_LINE = 2**27
_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 2**20
_SNIFFED_CHARACTERS = 2**11  # the sniffer's time grows faster than its sample


class BadRow(BadFile):
    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name}, line {line}: {cause}")
        self.line, self.cause = line, cause


class NoHeader(BadFile):
    """No row has one of the known names."""


class _Layout(NamedTuple):
    separator: str
    line: int
    header: list[str]
    merit: tuple[int, ...] = ()


class CsvTable:
    """If `known` has folded names of columns, the header is the row with the most of them."""

    def __init__(self, text: TextIO, name: str, known: Collection[str] = ()) -> None:
        csv.field_size_limit(LONGEST_LINE)
        self._text, self._name = text, name
        layout = self._layout(text.read(_SAMPLE_CHARACTERS), known)
        self.separator, self.line = layout.separator, layout.line
        self.header = [cell.strip() for cell in layout.header[: _width(layout.header)]]
        """Up to its last name. A column before that may have none."""
        self.spaced = any(cell.startswith(" ") for cell in layout.header[1:2])
        """Whether it was typed with spaces after the separators."""
        self._skips_spaces = self.spaced or bool(known)
        if self._skips_spaces:
            header = next(self._read(self.line))[1]
            self.header = [cell.strip() for cell in header[: _width(header)]]

    def rows(self, *, ragged: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each with its line and as wide as the header, but for empty rows and repeated headers."""
        width, first = len(self.header), self.header[0]
        for line, row in islice(self._read(self.line, strict=not ragged), 1, None):
            if not "".join(row).strip():
                continue
            if len(row) != width:
                if not ragged and (len(row) < width or _width(row) > width):
                    cause = (
                        f"the row has {counted(len(row), 'cell')} and the header {width}; the "
                        f"header is line {self.line}, and a cell that holds "
                        f"{quoted(self.separator)} or a line break needs quotes"
                    )
                    raise BadRow(self._name, line, cause)
                row = (row + [""] * width)[:width]
            if width == 1 or row[0].strip() != first or list(map(str.strip, row)) != self.header:
                yield line, row

    @property
    def header_stands_out(self) -> bool:
        """Whether its form tells it from the first rows, if there are any."""
        rows = [row for _, row in islice(self.rows(), _SAMPLE_ROWS)]
        return not rows or _heads(self.header, rows, by_case=True)

    def _read(self, start: int, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        self._text.seek(0)
        reader = csv.reader(
            islice(self._lines(), start - 1, None),
            delimiter=self.separator,
            skipinitialspace=self._skips_spaces,
            strict=strict,
        )
        line = start
        try:
            for row in reader:
                yield line, row
                line = start + reader.line_num
        except csv.Error as error:
            cause = f"not valid CSV: {error}; check this row's quotes"
            raise BadRow(self._name, line, cause) from None

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(iter(partial(self._text.readline, LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise BadRow(self._name, number, f"the line is over {LONGEST_LINE:,} characters")
            yield line

    def _layout(self, sample: str, known: Collection[str]) -> _Layout:
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", sample)
        separators: Iterable[str] = _SEPARATORS
        if lines and (declared := _DECLARED.fullmatch(lines[0])):
            separators, lines[0] = declared[1], "\n"
        samples = {separator: _rows(lines, separator) for separator in separators}
        find = partial(_by_names, known=known) if known else _by_shape
        layouts = [found for each in samples.items() if (found := find(*each))]
        if not layouts and known:
            raise NoHeader(f"{self._name}: no row names a column that is expected")
        if not layouts:
            # One column, perhaps with a separator after each cell.
            trailing = (s for s, rows in samples.items() if all(len(row) != 1 for _, row in rows))
            separator = next(trailing, next(reversed(samples)))
            for line, row in samples[separator]:
                if _width(row):
                    return _Layout(separator, line, row)
            raise BadRow(self._name, 1, "the first line must name the columns")
        best = max(layout.merit for layout in layouts)
        possible = {layout.separator: layout for layout in layouts if layout.merit == best}
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        line, header = next(iter(possible.values()))[1:3]
        try:
            table = "".join(lines[line - 1 : line + _SAMPLE_ROWS])[:_SNIFFED_CHARACTERS]
            return possible[sniffer.sniff(table, "".join(possible)).delimiter]
        except (csv.Error, KeyError):
            if len(possible) == 1 or len(header) == 1:
                return possible.popitem()[1]
        choices = " or ".join(map(quoted, possible))
        cause = f"the separator may be {choices}; say which in a first line such as sep=;"
        raise BadRow(self._name, line, cause)


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    rows, line = [], 1
    reader = csv.reader(lines, delimiter=separator)
    with suppress(csv.Error):
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append((line, row))
            line = reader.line_num + 1
    return rows


def _width(row: list[str]) -> int:
    """Without the empty cells at its end."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _by_names(
    separator: str, rows: list[tuple[int, list[str]]], known: Collection[str]
) -> _Layout | None:
    best = None
    for line, row in rows:
        count = sum(len(cell) < 99 and fold(cell.replace('"', "")) in known for cell in row)
        if count > (best.merit[0] if best else 0):
            best = _Layout(separator, line, row, (count, -line))
        if count > 1:
            break
    return best


def _by_shape(separator: str, rows: list[tuple[int, list[str]]]) -> _Layout | None:
    """The first row that is no title, if this separator cuts most rows into several cells."""
    filled = [(n, row) for n, (_, row) in enumerate(rows) if _width(row)]
    if 2 * sum(len(row) > 1 for _, row in filled[-_SAMPLE_ROWS // 2 :]) < min(len(filled), 50):
        return None
    wide = [(n, row) for n, row in filled if _width(row) > 1 and not row[0].startswith("# ")]
    if not wide:
        return None
    place, header = wide[0]
    usual = Counter(_width(row) for _, row in wide).most_common(1)[0][0]
    for at, (n, row) in enumerate(wide[1:6], 1):
        # A title may hold the separator too. An empty row sets it apart, or its own form does.
        apart = not _width(rows[n - 1][1])
        narrower = all(_width(above) < min(_width(row), usual) for _, above in wide[:at])
        sentence = at == 1 and header[1].startswith(" ") and not row[1].startswith(" ")
        phrase = sentence and " " in header[1].strip()  # `id, score` is a header as it stands.
        heads = phrase and _heads(row, [below for _, below in wide[2:]], by_case=_all_plain(row))
        signs = sentence + narrower + heads + (at == 1 and _has_number(header))
        if (apart or signs > 1) and not _has_number(row):
            # Some programs put an empty line after every row.
            following = [below for m, below in wide[2:3] if m == n + 1 and at == 1]
            typed = any(sentence or _has_number(below) for below in following)
            if narrower or (typed and _width(header) <= _width(row) and _is_prose(header)):
                place, header = n, row
            break
    if place > filled[0][0] and all(_NUMBER.fullmatch(c.strip()) for c in header[: _width(header)]):
        return None  # one column of numbers with decimal commas
    below = [row for n, row in filled if n > place]
    fitting = sum(_width(row) <= _width(header) <= len(row) for row in below)
    # If the next row is not cut at all, this is a title, above a header with another separator.
    fits = 2 * fitting >= len(below) and all(len(row) > 1 for row in below[:1])
    return _Layout(separator, rows[place][0], header, (fits, -place))


def _heads(row: list[str], below: list[list[str]], *, by_case: bool) -> bool:
    """A word stands above numbers; or, `by_case`, a name like `unit_price` above other text."""
    for cell, *column in zip(row, *below, strict=False):
        name = cell.strip()
        values = [each.strip() for each in column if each.strip().lower() not in MISSING]
        if not values or name.lower() in MISSING or _NUMBER.fullmatch(name):
            continue
        if all(map(_NUMBER.fullmatch, values)):
            return True
        if by_case and _PLAIN_NAME.fullmatch(name) and not any(map(_PLAIN_NAME.fullmatch, values)):
            return True
    return False


def _all_plain(row: list[str]) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, row[: _width(row)]))


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def _is_prose(row: list[str]) -> bool:
    return _has_number(row) or any(" " in cell for cell in row)
