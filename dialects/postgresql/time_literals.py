"""Whether PostgreSQL reads a string such as 'today' as a time, as far as the SQL shows."""

import re
from collections.abc import Sequence
from itertools import pairwise

from dialects.functions import STANDARD_CLOCK, names
from dialects.results import Tables
from dialects.words import Word

_TYPES = names("date time timetz timestamp timestamptz zone")
_GIVE_A_TIME = _TYPES | names("""
    clock_timestamp date_trunc make_date now statement_timestamp to_date to_timestamp
    transaction_timestamp""")
_TIME_TYPE = re.compile(r"date|time(stamp)?(\(\d\))? with(out)? time zone")
_COMPARING = frozenset("<>=!")
_OPERATORS = frozenset("|+-*/[") | {"::", "collate"}
_LONGEST_OPERAND = 12


def is_a_time(words: Sequence[Word], index: int, tables: Tables) -> bool:
    """It is cast to one, or compared with one, or a column of such a type is set to it."""
    start, end = index, index + 1
    while _texts(words, start - 1, start) == ["("] and _texts(words, end, end + 1) == [")"]:
        start, end = start - 1, end + 1
    before, after = _texts(words, start - 4, start), _texts(words, end, end + 7)
    if after[:3] == ["::", "text", ")"]:  # as old dumps spell CURRENT_DATE
        del after[:3]
    elif after[:3] == ["::", "text", "::"]:
        del after[:2]
    if after[:1] == ["::"] or (after[:1] == ["as"] and before[-2:] == ["cast", "("]):
        name = after[3:4] if after[1:3] == ["pg_catalog", "."] else after[1:2]
        return not _TYPES.isdisjoint(name)
    has_precision = before[-3:-2] == ["("] and before[-1:] == [")"]
    if not _TYPES.isdisjoint(before[:1] if has_precision else before[-1:]):
        return True
    if not _OPERATORS.isdisjoint(before[-1:] + after[:1]):
        return False
    operand = _operand_before(words, start) or _operand_after(words, end)
    return bool(operand) and _gives_a_time(operand, words, tables)


def _texts(words: Sequence[Word], start: int, end: int) -> list[str]:
    return ["'" if word.kind == "string" else word.text for word in words[max(start, 0) : end]]


def _operand_before(words: Sequence[Word], start: int) -> list[str]:
    """In `x <= 'today'` and `x BETWEEN 'yesterday' AND 'today'`, the words of x."""
    texts = _texts(words, start - 2 * _LONGEST_OPERAND, start)
    if texts[-1:] == ["and"] and "between" in texts[-4:-2]:
        del texts[len(texts) - texts[::-1].index("between") :]
    if not texts or texts[-1] not in {*_COMPARING, "between"} or texts[-2:] == ["=", ">"]:
        return []
    while texts and texts[-1] in {*_COMPARING, "between", "not"}:
        texts.pop()
    first, depth = len(texts), 0
    while first:
        first -= 1
        depth += (texts[first] == ")") - (texts[first] == "(")
        goes_on = texts[first] in ("(", ".", "::", "'") or texts[first - 1] in (".", "::")
        if not (depth or goes_on):
            break
    return [] if first and texts[first - 1] in _OPERATORS else texts[first:]


def _operand_after(words: Sequence[Word], end: int) -> list[str]:
    texts = _texts(words, end, end + _LONGEST_OPERAND)
    if not texts or texts[0] not in {*_COMPARING, "between"}:
        return []
    while texts and texts[0] in {*_COMPARING, "between"}:
        del texts[0]
    depth = 0
    for n, (text, following) in enumerate(zip(texts, [*texts[1:], ""], strict=False)):
        depth += (text == "(") - (text == ")")
        if not (depth or text in (".", "::") or following in ("(", ".", "::", "'")):
            return [] if following in _OPERATORS else texts[: n + 1]
    return []


def _gives_a_time(operand: list[str], words: Sequence[Word], tables: Tables) -> bool:
    if operand[-2:-1] == ["::"]:
        return operand[-1] in _TYPES
    if operand[-1] in (")", "'"):
        is_cast = operand[0] == "cast" and operand[-2] in _TYPES
        return is_cast or operand[0] in _GIVE_A_TIME
    name = operand[-1]
    if name in STANDARD_CLOCK:
        return True
    if any(a.text == "as" and b.text == name for a, b in pairwise(words)):
        return False  # It may be another column under that name.
    types = [c.type for table in tables() for c in table.columns if c.name.lower() == name]
    return bool(types) and all(_TIME_TYPE.fullmatch(each) for each in types)
