"""Takes out of a script's batch what is about the server that it came from."""

import re

from dialects.scanning import Scanner, lines_of
from dialects.sqlserver.script import SYNTAX

_NAME = r'(?:\[_*\]|"_*"|[\w@#$]+)'
_ROUTINE = re.compile(
    r"\s*(CREATE\s+OR\s+ALTER|CREATE|ALTER)\s+(PROC|PROCEDURE|FUNCTION|TRIGGER|VIEW)\b", re.I
)
_ABOUT_THE_SERVER = re.compile(
    r"""\b((CREATE|DROP|ALTER)\s+(DATABASE|LOGIN|USER|ROLE)|sp_fulltext_database|sp_addrolemember)\b
    |\A\s*IF\W+DB_NAME\s*\(\s*\)[\s)]*(<>|!=)  # whether its USE worked""",
    re.I | re.X,
)
_BUILDS = re.compile(r"\b(CREATE\s+(TABLE|VIEW|PROC|FUNCTION|TRIGGER)|INSERT\b)", re.I)
# Each starts with a reserved word, so it is a statement wherever it stands, query hints aside.
_STATEMENT = re.compile(
    rf"""(?<![\w@#$])(USE\b(?!\s+(HINT\s*\(|PLAN\b))\s*{_NAME}
    |(CREATE|DROP)\s+DATABASE\b(\s+IF\s+EXISTS\b)?\s*{_NAME}
    |CHECKPOINT(?![\w@#$])(\s+\d+)?)(\s*;)?""",
    re.I | re.X,
)
# Naming another owner takes the right to impersonate them.
_OWNER = re.compile(
    rf"\bCREATE\s+SCHEMA\b\s*{_NAME}(?P<owner>\s*\bAUTHORIZATION\b\s*{_NAME})", re.I
)
_EXECUTED = re.compile(r"\b(?:EXEC(?:UTE)?\s*\(|sp_executesql)\s*N?'(?P<text>_*)'", re.I)
_NO_EFFECT = "PRINT '';"


def portable(batch: str) -> str:
    """What is left may be blank."""
    code = _masked(batch)
    if _ROUTINE.match(code):
        return batch
    if _ABOUT_THE_SERVER.search(code) and not _BUILDS.search(code):
        return ""
    edits = [(*found.span("owner"), "") for found in _OWNER.finditer(code)]
    for found in _EXECUTED.finditer(code):
        start, end = found.span("text")
        if inner := _OWNER.search(_masked(batch[start:end])):
            edits.append((start + inner.start("owner"), start + inner.end("owner"), ""))
    leading = 0
    for found in _STATEMENT.finditer(code):
        # An IF needs some statement after it, and CREATE VIEW allows none before it.
        if is_leading := leading >= 0 and not code[leading : found.start()].strip():
            leading = found.end()
        else:
            leading = -1
        edits.append((*found.span(), "" if is_leading else _NO_EFFECT))
    parts, position = [], 0
    for start, end, text in sorted(edits):
        parts += [batch[position:start], text]
        position = end
    edited = "".join([*parts, batch[position:]])
    return edited if not edits or _masked(edited).strip() else ""


def _masked(sql: str) -> str:
    """Of the same length, with comments blank and `_` for all that is inside quotes."""

    def mask(kind: str, text: str) -> str:
        if kind == "quoted" and len(text) > 1:
            return text[0] + "_" * (len(text) - 2) + text[-1]
        return " " * len(text) if kind == "comment" else text

    return "".join(mask(kind, text) for kind, text, _ in Scanner(lines_of(sql), SYNTAX))
