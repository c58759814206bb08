"""Works out what a CSV column holds, from all its cells."""

import re
from collections.abc import Callable
from datetime import date, datetime
from typing import Any, NamedTuple

from sandbox.files.csv_table import MISSING
from sandbox.files.record import quoted
from sandbox.sources.tables.design import Kind

PARSERS: dict[Kind, Callable[[str], Any]] = {
    "integer": int,
    "float": float,
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
}

_LARGEST = 2**63
_SAMPLED_CELLS = 1000
_FIGURE = re.compile(r"\W*+\d(?:[\d\W]|T\d|[eE][-+]\d)*+\w{0,3}")  # such as $12, (0.25) or 5 kg
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTHS.split(), 1) for end in (3, 9)}
_MONTH = f"(?P<m>(?i:{'|'.join(_MONTH_NUMBERS)}))"
_TIME = (
    r"(?:[ T](?P<h>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d{1,6})?)?)(?:(?<=\.\d{6})0+)?"
    r"(?: ?(?P<half>[AaPp][Mm]))?)?"
)


class Ambiguous(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


class Style(NamedTuple):
    """One way to write numbers or dates."""

    kinds: tuple[Kind, Kind]
    """The narrower and the wider."""
    pattern: re.Pattern[str]
    point: str = ""
    """Of numbers, the decimal mark."""

    def standard(self, cell: str) -> str | None:
        """As SQL writes it, if the cell is in this style."""
        if not (found := self.pattern.fullmatch(cell)):
            return None
        if not self.point:
            return _moment(found)
        if not cell.isdigit():
            cell = _NOT_DIGITS[self.point].sub("", cell).replace(",", ".").replace("\u2212", "-")
        whole = _WHOLE.match(cell)
        if whole and whole.end() == len(cell):
            return cell if len(cell) < 19 or abs(int(cell)) < _LARGEST else None
        return cell if not whole or whole.end() <= 15 else None

    def is_wide(self, standard: str) -> bool:
        return not _WHOLE.fullmatch(standard) if self.point else len(standard) > 10


def _numbers(point: str, group: str) -> Style:
    """A leading zero or plus means a code or a telephone number."""
    whole = rf"0|[1-9]\d{{0,18}}|[1-9]\d{{0,2}}(?:[{group}'\xa0\u202f]\d{{3}}){{1,6}}"
    pattern = rf"[-\u2212]?(?:{whole})?(?:[{point}]\d+)?(?<=\d)(?:[eE](?:[-+]?0?\d\d?|-[12]\d\d))?"
    return Style(("integer", "float"), re.compile(pattern, re.A), point)


def _dates(day: str) -> Style:
    return Style(("date", "timestamp"), re.compile(day + _TIME, re.A))


def _moment(found: re.Match[str]) -> str | None:
    month = _MONTH_NUMBERS.get(found["m"].lower(), found["m"])
    text = f"{found['y']}-{month:0>2}-{found['d']:0>2}"
    if found["h"]:
        hour = int(found["h"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].lower() == "pm")
        text += f" {hour:02}{found['rest']}" + ":00" * (len(found["rest"]) == 3)
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return None
    return text


_WHOLE = re.compile(r"-?\d+")
_NOT_DIGITS = {".": re.compile("[,'\xa0\u202f]"), ",": re.compile("[.'\xa0\u202f]")}
_POINT, _COMMA = _numbers(".", ","), _numbers(",", ".")
_DAY_FIRST = _dates(r"(?P<d>\d\d?)([-/.])(?P<m>\d\d?)\2(?P<y>\d{4})")
_MONTH_FIRST = _dates(r"(?P<m>\d\d?)([-/])(?P<d>\d\d?)\2(?P<y>\d{4})")
_YEAR_FIRST = _dates(r"(?P<y>\d{4})([-/])(?P<m>\d\d?)\2(?P<d>\d\d?)")
_SPELLED = (
    _dates(rf"(?P<d>\d\d?)([- ]){_MONTH}\2(?P<y>\d{{4}})"),
    _dates(rf"{_MONTH} (?P<d>\d\d?),? (?P<y>\d{{4}})"),
)


class Guess:
    """The styles that all of a column's cells so far are written in."""

    def __init__(self, name: str, separator: str) -> None:
        self.name = name
        self.length = 0
        self.missing = 0
        """Cells such as NA, not counting empty ones."""
        self._separator = separator
        numbers = [_POINT] if separator == "," else [_POINT, _COMMA]
        self._styles = [*numbers, _YEAR_FIRST, _DAY_FIRST, _MONTH_FIRST, *_SPELLED]
        self._wide: set[Style] = set()
        self._seen = self._past_floats = False
        self._doubt: tuple[int, str] | None = None
        """The first cell that two styles read differently."""
        self._stray: tuple[int, str] | None = None
        self._sampled = self._figures = 0

    def see(self, line: int, cell: str) -> None:
        self.length = max(self.length, len(cell))
        if self._sampled < _SAMPLED_CELLS and cell.strip().lower() not in MISSING:
            self._sampled += 1
            self._figures += bool(_FIGURE.fullmatch(cell))
        if not self._styles:
            return
        cell = cell.strip()
        if self._seen and cell.isdigit() and self._styles[0].point and _is_plain(cell):
            return
        if cell.lower() in MISSING:
            self.missing += bool(cell)
            return
        self._seen = True
        read = {style: text for style in self._styles if (text := style.standard(cell))}
        self._styles = list(read)
        if not read:
            self._stray = line, cell
        self._past_floats |= any(
            len(text) > 15 and _WHOLE.fullmatch(text) for text in read.values()
        )
        self._wide.update(style for style, text in read.items() if style.is_wide(text))
        if not self._doubt and len(set(read.values())) > 1:
            self._doubt = line, cell

    @property
    def stray(self) -> tuple[int, str] | None:
        """The line and the cell that made it text, if most cells look like numbers or dates."""
        return self._stray if 2 * self._figures > self._sampled else None

    @property
    def proven(self) -> Style | None:
        """The style, if the cells allow only one."""
        return self._styles[0] if self._seen and len(self._styles) == 1 else None

    def settled(self, proven: set[Style | None]) -> tuple[Kind, Style | None]:
        """Where its own cells allow two styles, those `proven` by other columns decide."""
        if not self._seen or not self._styles:
            return "text", None
        style = self._styles[0]
        if len(self._styles) > 1 and self._doubt:
            style = self._chosen(*self._doubt, [each for each in self._styles if each in proven])
        if style in self._wide and self._past_floats:
            return "text", None
        return style.kinds[style in self._wide], style

    def _chosen(self, line: int, cell: str, proven: list[Style]) -> Style:
        if len(proven) == 1:
            return proven[0]
        if self._styles[0].point and not proven:
            if "," not in cell:
                return _POINT
            if self._separator == ";":
                return _COMMA
        one, other = (style.standard(cell) for style in self._styles)
        cause = f"{quoted(cell)} in the column {self.name} may be {one} or {other}"
        raise Ambiguous(line, f"{cause}; write it in one of those ways")


def _is_plain(digits: str) -> bool:
    return digits.isascii() and len(digits) < 16 and digits[0] != "0"


def reader(style: Style, parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def read(cell: str) -> Any:
        if cell.isdigit():
            return parse(cell)
        standard = style.standard(cell.strip())
        return None if standard is None else parse(standard)

    return read
