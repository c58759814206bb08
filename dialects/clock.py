"""Pins the clock in SQL text, for the engines that have no setting or hook for that."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from dialects.functions import BEFORE_A_DECLARED_NAME
from dialects.scanning import Syntax
from dialects.words import Word, words_of

_DEEPEST_CODE = 3
_STRING = re.compile(r"(\$\w*\$)(.*)\1|([nN]?'|[eE]'(?!.*\\))(.*)'", re.S)
_PRECISION = re.compile(r"\(\s*\d?\s*\)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Call(NamedTuple):
    """A name with no brackets, with empty ones, or with a number of digits in them."""

    name: str
    brackets: str
    """As written, and empty if it has none."""
    start: int
    end: int


Editor = Callable[[str, list[Word], datetime], Iterator[Edit]]
"""Gives the edits that pin one text's clock. They may not overlap."""


def pinned(sql: str, now: datetime, syntax: Syntax, editor: Editor, leads: frozenset[str]) -> str:
    """A string is left alone unless it is code: one that comes after one of the `leads`."""

    def edited(text: str, depth: int) -> str:
        words = words_of(text, syntax)
        edits = list(editor(text, words, now))
        for word in _code_in_quotes(words, leads) if depth < _DEEPEST_CODE else ():
            if not (found := _STRING.fullmatch(text, word.start, word.end)):
                continue
            if found[1]:
                edits.append(Edit(*found.span(2), edited(found[2], depth + 1)))
            else:
                code = edited(found[4].replace("''", "'"), depth + 1)
                edits.append(Edit(*found.span(4), code.replace("'", "''")))
        parts: list[str] = []
        position = 0
        for start, end, new in sorted(edits):
            if start >= position:
                parts += text[position:start], new
                position = end
        return "".join(parts) + text[position:]

    return edited(sql, 0)


def calls(sql: str, words: list[Word], names: frozenset[str], schema: str = "") -> Iterator[Call]:
    """Where one of the names is used as the engine's own function. `schema` is what holds those."""
    for index, word in enumerate(words):
        if word.text not in names or (start := start_of_call(words, index, schema)) is None:
            continue
        after = words[index + 1 : index + 4]
        if not after or after[0][:2] != ("mark", "("):
            is_an_alias = index > 0 and words[index - 1][:2] == ("name", "as")
            if word.kind == "name" and start == word.start and not is_an_alias:
                yield Call(word.text, "", start, word.end)
            continue
        end = next((each.end for each in after if each[:2] == ("mark", ")")), word.end)
        brackets = "".join(sql[each.start : each.end] for each in after if each.end <= end)
        if _PRECISION.fullmatch(brackets):
            yield Call(word.text, brackets, start, end)


def start_of_call(words: list[Word], index: int, schema: str) -> int | None:
    """None if the name is a variable, a column of some table, or an object of the task's own."""
    word, before = words[index], words[index - 1] if index else None
    if word.kind not in ("name", "quoted name"):
        return None
    if before is None:
        return word.start
    if before[:2] == ("mark", "."):
        return words[index - 2].start if index > 1 and words[index - 2].text == schema else None
    is_a_variable = before.text in ("@", "#") and before.end == word.start
    is_declared = before.kind == "name" and before.text in BEFORE_A_DECLARED_NAME - {"as"}
    return None if is_a_variable or is_declared else word.start


def _code_in_quotes(words: list[Word], leads: frozenset[str]) -> Iterator[Word]:
    """A routine's body, or dynamic SQL with the pieces that are joined to it."""
    is_joining = False
    for index, word in enumerate(words):
        if word[:2] in (("mark", ";"), ("name", "using")):
            is_joining = False
        if word.kind != "string":
            continue
        before = [each.text for each in words[max(index - 4, 0) : index] if each.kind != "string"]
        if before[-2:-1] == ["language"]:
            del before[-2:]
        while before and before[-1] in ("(", "format", "n"):
            before.pop()
        is_led = bool(before) and before[-1] in leads and words[index - 1].kind != "string"
        is_joining |= is_led
        if is_led or (is_joining and before[-2:] == ["|", "|"]):
            yield word
