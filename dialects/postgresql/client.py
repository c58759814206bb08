"""Reads a script as psql does: its statements, their COPY data, and psql's own commands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dialects.errors import LoadError
from dialects.postgresql.script import statements
from dialects.scanning import Scanner, Syntax
from dialects.scripts import Script

INCLUDE = re.compile(
    r"\\(?:(?:ir?|include(?:_relative)?)[ \t]++|copy\s[^\n]*?\bfrom[ \t]++)"
    r"(?P<file>'[^'\n]+'|[^\s;]+)",
    re.I,
)
AUTOCOMMIT_ON, AUTOCOMMIT_OFF = "\\set AUTOCOMMIT on", "\\set AUTOCOMMIT off"
"""The texts of the steps that change it."""

_ONLY_PRINTS = re.compile(
    r"(un)?(restrict|set)|q?echo|warn|pset|timing|conninfo|[xatfCH]|d\w*\+?|l(ist)?\+?"
)
_AUTOCOMMIT = re.compile(r"AUTOCOMMIT\b\s*'?((?i:of|[fn0]))?")
_COMMAND = re.compile(r"\\([A-Za-z_+]*)")
_COPY = re.compile(r"(.+?)\bfrom\s+('[^']+'|[^\s;]+)(.*)", re.I | re.S)
_ARGUMENT = re.compile(r""""((?:[^"]|"")*)"|'((?:[^']|'')*)'|(\S+)""")
_IN_CONNECTION_STRING = re.compile(r"dbname=(?:'((?:[^'\\]|\\.)*)'|(\S+))")


class Step(NamedTuple):
    script: Script
    line: int
    text: str
    data: Iterator[str] | None = None
    """For a COPY that asks for it. None means \\connect, and the text is a database's name."""
    data_start: tuple[str, int] = ("", 0)
    """Its file, and the line before its first."""


def steps(script: Script, syntax: Syntax) -> Iterator[Step]:
    """With those of the files that it includes."""
    scanner = Scanner(script, syntax)
    for line, text in statements(scanner, commands=True):
        data, start = _data(script, line, scanner), (script.file, scanner.line_number)
        if not text.startswith("\\"):
            yield Step(script, line, text, data, start)
            continue
        name = _COMMAND.findall(text)[0]
        rest = text[1 + len(name) :].strip("; \t")
        if name in ("q", "quit"):
            return
        if name in ("c", "connect"):
            yield Step(script, line, _database_in(rest))
        elif name == "encoding":
            if rest:
                yield Step(script, line, f"SET client_encoding = {rest}", data)
        elif name in ("i", "ir", "include", "include_relative"):
            other = script.include(line, rest)
            other.encoding = script.encoding
            yield from steps(other, syntax)
            script.encoding = other.encoding
        elif name.lower() == "copy" and (copy := _COPY.fullmatch(rest)):
            if copy[2].lower() != "stdin":
                other = script.include(line, copy[2])
                other.encoding = "utf-8" if "encoding" in copy[3].lower() else script.encoding
                data, start = other, (other.file, 0)
            yield Step(script, line, f"COPY {copy[1]} FROM STDIN {copy[3]}", data, start)
        elif name in ("set", "unset") and (found := _AUTOCOMMIT.match(rest)):
            is_off = name == "unset" or found[1]
            yield Step(script, line, AUTOCOMMIT_OFF if is_off else AUTOCOMMIT_ON, data)
        elif not _ONLY_PRINTS.fullmatch(name):
            cause = f"the psql command {text.split()[0]:.40} is not supported; use SQL"
            raise LoadError(script.file, line, cause)


def _database_in(arguments: str) -> str:
    """Empty for the same one."""
    for found in _ARGUMENT.finditer(arguments):
        double, single, bare = found.groups("")
        name = bare or double.replace('""', '"') or single.replace("''", "'")
        if inner := _IN_CONNECTION_STRING.search(name):
            return inner[2] or re.sub(r"\\(.)", r"\1", inner[1])
        if not name.startswith("-reuse-previous"):
            return "" if name == "-" else name
    return ""


def _data(script: Script, start: int, scanner: Scanner) -> Iterator[str]:
    while True:
        while rows := script.take_before("\\."):
            scanner.pass_over(rows)
            yield rows
        if not (line := next(script, "")):
            raise LoadError(script.file, start, "its COPY data has no end; is the file cut short?")
        scanner.pass_over(line)
        if not line[2:].strip():
            return
        yield line
