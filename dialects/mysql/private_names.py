"""Named locks and XA transactions are the whole server's, and no privilege governs them.

So each name in a task's SQL is replaced by one that no other task gets.
"""

import hashlib
import re

from dialects.mysql.script import SYNTAX
from dialects.scanning import Scanner, lines_of

# A name that is empty or too long becomes NULL, which the server refuses too.
_BEFORE_NAME = "SHA2(CONCAT(CONNECTION_ID(),':',REGEXP_SUBSTR(LOWER(CONVERT("
_AFTER_NAME = " USING utf8mb4)),'(?s)^.{1,64}$')),256)"
_WRAPPED = _BEFORE_NAME.partition(",")[0].lower()
_LOCK_FUNCTION = r"(?:GET|RELEASE|IS_FREE|IS_USED)_LOCK"
_QUOTED_LOCK_FUNCTION = re.compile(rf'[`"]{_LOCK_FUNCTION}[`"]', re.I)
_LOCK_CALL = re.compile(rf"(?<![\w$.@]){_LOCK_FUNCTION}\s*\((?!\s*[,)])", re.I)
# A routine, table or index may have such a name too.
_NAMES_AN_OBJECT = re.compile(
    r"(\.|\b(FUNCTION|PROCEDURE|CALL|TABLE|VIEW|INTO|INSERT|EXISTS|REFERENCES|KEY|INDEX|WITH))\s*$",
    re.I,
)
_LOOK_BACK = 200
_PUNCTUATION = re.compile(r"[(),]")
_VERSION_MARK = re.compile(r"/\*!(\d{5})?|\*/")
_TEXT = r"""[xb]?'_*'|"_*"|0x[0-9a-f]+|0b[01]+"""
_XA = re.compile(
    rf"""\bXA\s+(?:START|BEGIN|END|PREPARE|COMMIT|ROLLBACK)\s*
    (?P<xid>(?P<gtrid>{_TEXT})(?:\s*,\s*(?P<bqual>{_TEXT})(?:\s*,\s*(?P<format>\w+))?)?)""",
    re.I | re.X,
)
_PREPARING = r"""PREPARE\s+\S+\s+FROM\s*(@?(?:'_*'|"_*")|@[\w$.]*(?:`_*`)?)"""
_PREPARE = re.compile(rf"\s*{_PREPARING}[\s;]*", re.I)
_LONGEST_XID_PART = 64

_ROUTINE = re.compile(r"\s*CREATE\b[^(]*?\bPROCEDURE\b|\s*CREATE\s+DEFINER\b", re.I)
_PREPARE_IN_BODY = re.compile(rf"\b{_PREPARING}(?=\s*(;|\Z))", re.I)
_PREPARED = "@sqlsandbox_prepared"
_BEFORE_PREPARE = "BEGIN DECLARE sqlsandbox_preparing INT; "
_START_AGAIN = "; IF sqlsandbox_preparing IS NULL AND "
_END_AGAIN = f"{_PREPARED}; END IF; END"
_AGAIN = re.compile(f"{_START_AGAIN}(?:(?!{_START_AGAIN}).)*?{_END_AGAIN}", re.S)
_DEEPEST_NAME = 8


def _call_at_run_time() -> str:
    """For the server's own regular expressions: all up to a lock's name, and that name."""
    comment = r"/\*(?!!).*?\*/|(?:--\s|#)[^\n]*+"
    skipped = rf"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`|{comment}"""
    brackets = "(?!)"
    for _ in range(_DEEPEST_NAME):
        brackets = rf"\((?:{skipped}|{brackets}|[^()])*+\)"
    mark = r"/\*!(?:\d{5})?"
    function = rf"""(?:{mark}|(?<![\w$.@]))[`"]?{_LOCK_FUNCTION}[`"]?"""
    call = rf"{function}(?:\s|{comment}|{mark}|\*/)*+\("
    before = rf"(?:(?!{call})(?:{skipped}|.))*+"
    return rf"(?is)\G({before}{call})((?:{skipped}|{brackets}|[^(),])++)"


def _literal(text: str) -> str:
    """The same under every `sql_mode`."""
    return f"CONVERT(x'{text.encode().hex()}' USING utf8mb4)"


_CALL = _literal(_call_at_run_time())
_PRIVATE_CALL = _literal(f"$1{_BEFORE_NAME}$2" + _AFTER_NAME.replace("$", r"\$"))


def with_private_locks(sql: str) -> str:
    lowered = sql.lower()
    sql = _with_private_calls(sql) if "_lock" in lowered else sql
    return _with_private_prepared_locks(sql) if "prepare" in lowered else sql


def _with_private_calls(sql: str) -> str:
    code = _outline(sql)
    starts = {
        call.end()
        for call in _LOCK_CALL.finditer(code)
        if not _NAMES_AN_OBJECT.search(code, max(0, call.start() - _LOOK_BACK), call.start())
        and sql[call.end() : call.end() + len(_WRAPPED)].lower() != _WRAPPED
    }
    edits, in_a_name = [], []  # for each open bracket
    for mark in _PUNCTUATION.finditer(code) if starts else ():
        if mark[0] == "(":
            in_a_name.append(mark.end() in starts)
            edits += [(mark.end(), mark.end(), _BEFORE_NAME)] * in_a_name[-1]
        elif in_a_name:
            edits += [(mark.start(), mark.start(), _AFTER_NAME)] * in_a_name.pop()
            in_a_name += [False] * (mark[0] == ",")
    return _edited(sql, edits)


def _with_private_prepared_locks(sql: str) -> str:
    """What a procedure prepares is known only as it runs. If that names a lock, the procedure
    replaces the name itself, and prepares it again."""
    if not ("procedure" in sql.lower() and _ROUTINE.match(code := _outline(sql))):
        return sql
    edits = []
    for found in _PREPARE_IN_BODY.finditer(code):
        start, given = sql[found.start() : found.start(1)], sql[slice(*found.span(1))]
        if given != _PREPARED and not sql.endswith(_BEFORE_PREPARE, 0, found.start()):
            text = f"CONVERT({given} USING utf8mb4)"
            again = (
                f"{_START_AGAIN}LOCATE('_lock', LOWER({text}))"
                f" AND REGEXP_LIKE({text}, {_literal(_LOCK_FUNCTION)}, 'i')"
                f" THEN SET {_PREPARED} = REGEXP_REPLACE({text}, {_CALL}, {_PRIVATE_CALL});"
                f" {start}{_END_AGAIN}"
            )
            edits.append((*found.span(), f"{_BEFORE_PREPARE}{start}{given}{again}"))
    return _edited(sql, edits)


def as_written(text: str) -> str:
    """For a column's name, a definition, or a message that quotes the SQL."""
    if _BEFORE_PREPARE in text:
        text = _AGAIN.sub("", text.replace(_BEFORE_PREPARE, ""))
    return text.replace(_BEFORE_NAME, "").replace(_AFTER_NAME, "")


def with_private_xids(sql: str, owner: str) -> str:
    """The owner becomes the branch's name, by which XA RECOVER then shows whose it is."""
    if "xa" not in sql.lower():
        return sql
    edits = []
    for found in _XA.finditer(_outline(sql)):
        parts = [_bytes_of(sql[slice(*found.span(part))]) for part in ("gtrid", "bqual")]
        if max(map(len, parts)) <= _LONGEST_XID_PART:
            digest = hashlib.sha256(repr((parts, found["format"] or "1")).encode()).hexdigest()
            edits.append((*found.span("xid"), f" '{digest}', '{owner}'"))
    return _edited(sql, edits)


def prepared_text(sql: str) -> tuple[int, int] | None:
    """Where a PREPARE statement has its string or variable."""
    found = _PREPARE.fullmatch(_outline(sql)) if "prepare" in sql.lower() else None
    return found.span(1) if found else None


def _outline(sql: str) -> str:
    """As long as `sql`, with blanks for comments and `_` for all that is between quotes."""
    parts = []
    for kind, text, _ in Scanner(lines_of(sql), SYNTAX):
        if kind == "code":
            parts.append(_VERSION_MARK.sub(lambda mark: " " * len(mark[0]), text))
        elif _QUOTED_LOCK_FUNCTION.fullmatch(text):
            parts.append(f" {text[1:-1]} ")
        else:
            blanked = " " * len(text) if kind == "comment" else text[0] + "_" * (len(text) - 2)
            parts.append(blanked.ljust(len(text), text[0]))
    return "".join(parts)


def _bytes_of(literal: str) -> bytes:
    if literal[:1] in ("", "'", '"'):
        return literal[1:-1].replace(literal[:1] * 2, literal[:1]).encode(errors="replace")
    bits = 4 if "x" in literal[:2].lower() else 1
    digits = literal[2:].rstrip("'")
    try:
        return int(digits or "0", 2**bits).to_bytes((len(digits) * bits + 7) // 8)
    except ValueError:  # left as it is, for the server to refuse
        return bytes(_LONGEST_XID_PART + 1)


def _edited(sql: str, edits: list[tuple[int, int, str]]) -> str:
    parts, done = [], 0
    for start, end, text in edits:
        parts += [sql[done:start], text]
        done = end
    return "".join(parts) + sql[done:]
