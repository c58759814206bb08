"""Reads a script as the mysql client does: its statements, and the client's own commands."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dialects.errors import LoadError
from dialects.mysql.script import Splitter, syntax_for
from dialects.scanning import Scanner
from dialects.scripts import Script

INCLUDE = re.compile(
    r"(?:^|;)[ \t]*+(?:source[ \t]|\\\.)[ \t]*+(?P<file>[^;\n]*?[^;\s])[ \t]*(?=;|\$\$|//|$)",
    re.I | re.M,
)

_WORDS = """charset connect edit exit nopager notee nowarning pager prompt quit rehash source status
    system tee use warnings"""
_LETTERS = {".": "source", "u": "use", "r": "connect", "C": "charset", "q": "quit", "!": "system"}
_LETTERS |= {"T": "tee", "t": "notee", "W": "warnings", "w": "nowarning", "e": "edit"}
_COMMAND = re.compile(
    rf"\s*+(?:(?i:({'|'.join(_WORDS.split())}))(?![^\s;`])|\\([{''.join(_LETTERS)}]))(.*)", re.S
)
_ARGUMENT = re.compile(r"""\s*+(?:([`'"])((?:(?!\1).|\1\1)++)\1|(\S+))""")
_REFUSED = ("system", "edit")
_ROWS = r"""\n*+(?:INSERT|REPLACE)\b(?:[^'"`;#/\\-]++|'{}'|`[^`]*+`|-(?!-)|/(?!\*))*+;[ \t\r]*+\n"""
_PLAIN_ROWS = {
    True: re.compile(_ROWS.format(r"[^'\\]*+(?:\\.[^'\\]*+)*+"), re.I | re.S),
    False: re.compile(_ROWS.format("[^']*+"), re.I),
}


class Step(NamedTuple):
    script: Script
    line: int
    text: str
    use: bool = False
    """The text is the name of a database."""


def steps(script: Script, sql_mode: Callable[[], str]) -> Iterator[Step]:
    """With those of the files that it names by `source`."""
    splitter = Splitter(is_command=lambda line: bool(_COMMAND.match(line)))
    return _steps(script, splitter, sql_mode)


def _steps(script: Script, splitter: Splitter, sql_mode: Callable[[], str]) -> Iterator[Step]:
    def plain_rows() -> str:
        return script.take(_PLAIN_ROWS["NO_BACKSLASH_ESCAPES" not in sql_mode()])

    for line, sql in splitter.statements(Scanner(script, syntax_for(sql_mode)), plain_rows):
        if not (command := _COMMAND.match(sql)):
            yield Step(script, line, sql)
            continue
        name, rest = (command[1] or _LETTERS[command[2]]).lower(), command[3].strip()
        argument = _first_argument(rest)
        if name in ("quit", "exit"):
            return
        if name in _REFUSED:
            cause = f"the client's command {name} would run a program; remove the line"
            raise LoadError(script.file, line, cause)
        if name == "source":
            other = script.include(line, rest)
            other.encoding = script.encoding
            yield from _steps(other, splitter, sql_mode)
            script.encoding = other.encoding
        elif name == "charset":
            yield Step(script, line, f"SET NAMES {argument}")
        elif name == "use" or (name == "connect" and argument):
            yield Step(script, line, argument, use=True)


def _first_argument(text: str) -> str:
    if not (found := _ARGUMENT.match(text)):
        return ""
    return found[3] or found[2].replace(found[1] * 2, found[1])
