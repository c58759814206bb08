"""Takes the SQL out of a model's reply, without altering it."""

import re

_STATEMENT = (
    r"(?:SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|REPLACE|CREATE|ALTER|DROP|TRUNCATE|VALUES|CALL"
    r"|BEGIN|DECLARE|EXPLAIN|SET|DO|PRAGMA|GRANT|ANALYZE)\b"
)
# In lower case these words also start sentences, so more of the statement must show.
_LOWER_CASE = (
    r"(?:select\b|with\s+(?:recursive\s+)?\w+\s*(?:as\s*)?\(|insert\s+into\b|update\s+\S+\s+set\b"
    r"|delete\s+from\b|(?:create|alter|drop)\s+(?:or\s|table|view|index|unique|function|trigger))"
)
_START = rf"[ \t(]*+(?:{_STATEMENT}|{_LOWER_CASE})"
_ALL_SQL = re.compile(rf"(?:\s++|--[^\n]*+|/\*.*?\*/)*+{_START}", re.S)
_LINE_OF_SQL = re.compile(rf"^{_START}", re.M)
_FENCE = re.compile(
    r"(?P<mark>`{3,}+)(?:[ \t]*+(?P<language>[\w+-]*+)[ \t]*+\r?\n|(?i:sql)[ \t]++)?+"
    r"(?P<code>.*?)(?:(?P=mark)`*+[ \t]*+(?=\r?\n|<|\.?\Z|\.\s)|\Z)",
    re.S,
)
_SQL_LANGUAGE = re.compile(r"\w*sql\w*|postgres|duckdb|oracle", re.I)
_REASONING = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)
_ANSWER = re.compile(r"<(/?)(?:answer|solution|sql)>", re.I)


def extract_sql(reply: str) -> str:
    """The last answer tag or fenced block after any reasoning, or else bare SQL; "" if none."""
    if _ALL_SQL.match(reply) and not _is_marked_up(reply):
        return reply.strip()
    if tags := _tags(_REASONING, reply):
        if not tags[-1][1]:
            return ""  # It was cut off while it was still reasoning.
        reply = reply[tags[-1].end() :]
    tags = _tags(_ANSWER, reply)
    opening = next((n for n in reversed(range(len(tags))) if not tags[n][1]), None)
    if opening is not None:
        end = tags[opening + 1].start() if opening + 1 < len(tags) else None
        reply = reply[tags[opening].end() : end]
    blocks = (
        [] if _ALL_SQL.match(reply) and not _is_marked_up(reply) else list(_FENCE.finditer(reply))
    )
    labelled = [block for block in blocks if _SQL_LANGUAGE.fullmatch(block["language"] or "")]
    if chosen := labelled or [block for block in blocks if not block["language"]]:
        return chosen[-1]["code"].strip()
    if opening is not None or _ALL_SQL.match(reply):
        return reply.strip()
    start = None if blocks else _LINE_OF_SQL.search(reply)
    return _until_prose(reply[start.start() :]) if start else ""


def _is_marked_up(text: str) -> bool:
    """A mark inside one of the SQL's own strings does not count."""
    outside = "".join(text.split("'")[::2])
    return "```" in outside or bool(_REASONING.search(outside) or _ANSWER.search(outside))


def _tags(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Leaving out those that stand inside a string in a fenced block."""
    hidden = list(text)
    for block in _FENCE.finditer(text):
        for string in re.finditer(r"'[^'\n]*+'", block["code"]):
            start, end = (block.start("code") + offset for offset in string.span())
            hidden[start:end] = " " * (end - start)
    return list(pattern.finditer("".join(hidden)))


def _until_prose(text: str) -> str:
    for end in re.finditer(r";[ \t]*\r?\n\s*+(?=[A-Z][a-z]+ )", text):
        if text.count("'", 0, end.start()) % 2 == 0:
            return text[: end.start() + 1].strip()
    return text.strip()
