"""A rough reading of a script: what it creates, fills and needs. It decides what runs when."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dialects.scanning import Scanner, Syntax

_WORD = r"""(?:"[^"]+"|`[^`]+`|\[[^\]]+\]|[\w$#]+)"""
_NAME = rf"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?(?:ONLY\s+)?(?:{_WORD}\s*\.\s*)*({_WORD})"
_CREATE = re.compile(
    r"\bCREATE\s+(?:\S+\s+){0,6}?"
    rf"(TABLE|VIEW|TYPE|DOMAIN|SEQUENCE|SCHEMA|EXTENSION|FUNCTION|PROCEDURE|TRIGGER)\s+{_NAME}",
    re.I,
)
_FILL = re.compile(
    rf"^\s*(?:(?:INSERT|REPLACE)\s+(?:\w+\s+){{0,2}}?INTO|COPY)\s+{_NAME}", re.I | re.M
)
_ALTER = re.compile(rf"\bALTER\s+TABLE\s+{_NAME}", re.I)
_USE = re.compile(rf"\b(?:FROM|JOIN|UPDATE|(?:INDEX|TRIGGER)\b[^(]{{0,200}}?\bON)\s+{_NAME}", re.I)
_TRIM = re.compile(rf"\s*DELETE\s+FROM\s+{_NAME}.*\bWHERE\b", re.I | re.S)
_DESTROY = re.compile(r"\b(?:DROP|TRUNCATE|DELETE)\b", re.I)
_REFERENCE = re.compile(rf"\bREFERENCES\s+{_NAME}", re.I)
_ONLY_A_FOREIGN_KEY = re.compile(
    rf"\s*ALTER\s+TABLE\s+{_NAME}\s+ADD\s+(?:CONSTRAINT\s+{_WORD}\s+)?FOREIGN\s+KEY\b"
    r"(?!.*\b(?:PRIMARY|UNIQUE|COLUMN|CREATE|ALTER|INSERT)\b)",
    re.I | re.S,
)
_INCLUDE = re.compile(r"^\s*(?:@@?|\\ir?\s|source\s|\.read\s|:r\s)\s*\S", re.I | re.M)
_COPY_DATA_FOLLOWS = re.compile(r"^\s*COPY\b.*\bFROM\s+STDIN\b", re.I | re.S | re.M)
_TOKENS_KEPT = 4000


class Reference(NamedTuple):
    table: str
    parent: str
    lines: range | None
    """Those of a statement that does nothing else, and so may run later."""


@dataclass(slots=True)
class Outline:
    """Names are in lower case, without their schema."""

    creates: dict[str, set[str]] = field(default_factory=dict)
    """By kind, such as `table`."""
    fills: set[str] = field(default_factory=set)
    uses: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """All that occur in its CREATE statements."""
    references: list[Reference] = field(default_factory=list)
    includes_others: bool = False
    trims: set[str] = field(default_factory=set)
    """The tables from which it deletes some rows."""
    destroys: bool = False
    """Whether it drops something, or empties a table."""

    def created(self, *kinds: str) -> set[str]:
        return {name for kind in kinds for name in self.creates.get(kind, ())}

    def absorb(self, included: "Outline") -> None:
        for kind, names in included.creates.items():
            self.creates.setdefault(kind, set()).update(names)
        self.fills |= included.fills
        self.uses |= included.uses
        self.trims |= included.trims
        self.destroys |= included.destroys
        self.words |= included.words
        self.references += [each._replace(lines=None) for each in included.references]


def outline_of(lines: Iterable[str], syntax: Syntax) -> Outline:
    outline = Outline()
    for code, own_lines in _statements(lines, syntax):
        created = [(kind.lower(), _plain(name)) for kind, name in _CREATE.findall(code)]
        filled = set(map(_plain, _FILL.findall(code)))
        outline.fills |= filled
        if filled and not created and "select" not in code.lower():
            continue
        for kind, name in created:
            outline.creates.setdefault(kind, set()).add(name)
        if created:
            outline.words.update(re.findall(r"\w+", code.lower()))
        altered = list(map(_plain, _ALTER.findall(code)))
        outline.uses.update(altered, map(_plain, _USE.findall(code)))
        outline.includes_others |= bool(_INCLUDE.search(code))
        trimmed = _TRIM.match(code)
        outline.trims.update([_plain(trimmed[1])] if trimmed else ())
        outline.destroys |= not trimmed and bool(_DESTROY.search(code))
        movable = own_lines if _ONLY_A_FOREIGN_KEY.match(code) else None
        for table in [name for kind, name in created if kind == "table"] + altered:
            parents = map(_plain, _REFERENCE.findall(code))
            outline.references += [Reference(table, parent, movable) for parent in parents]
    return outline


def _plain(name: str) -> str:
    return name.strip('"`[]').lower()


def _statements(lines: Iterable[str], syntax: Syntax) -> Iterator[tuple[str, range | None]]:
    """Each without its strings and comments, and its lines if no other statement shares them."""
    scanner = Scanner(lines, syntax)
    pieces: list[str] = []
    first = previous_end = 0
    for kind, text, line in scanner:
        if kind != "code":
            is_name = kind == "quoted" and text[0] in '"`[' and len(text) < 300
            *ended, rest = [text if is_name else " "]
        else:
            *ended, rest = text.split(";")
        for end in ended:
            code = "".join([*pieces, end])
            first = first or line
            last_on_line = not scanner.line.partition(";")[2].partition("--")[0].strip()
            yield code, range(first, line + 1) if first > previous_end and last_on_line else None
            pieces, first, previous_end = [], 0, line
            if _COPY_DATA_FOLLOWS.search(code):
                while scanner.next_line() and scanner.line.rstrip() != "\\.":
                    pass
                scanner.position = len(scanner.line)
        if not first and rest.strip():
            first = line
        if first and (len(pieces) < _TOKENS_KEPT or "CREATE" in rest.upper()):
            pieces.append(rest)
    yield "".join(pieces), None
