"""Pins PostgreSQL's clock, by editing the SQL that is sent and the definitions that are stored."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial

from dialects import clock
from dialects.clock import Edit
from dialects.functions import STANDARD_CLOCK, names
from dialects.postgresql.functions import FUNCTIONS
from dialects.postgresql.script import SYNTAX
from dialects.postgresql.time_literals import is_a_time
from dialects.results import Tables
from dialects.values import Row
from dialects.words import Word

_SCHEMA = "pg_catalog"
_BEFORE_CODE = names("as do execute")
_TYPES = {
    "current_date": "date",
    "current_time": "timetz",
    "localtime": "time",
    "localtimestamp": "timestamp",
}
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_MOMENT = re.compile(r"(now$|yesterday|today|tomorrow)( +\d[\d:.+-]*(?: ?[ap]m)?)?")
_TRANSACTION_IDS = ("xid", "xmin", "xmax", "transaction")

# Each statement makes an object anew as it is. The last column says whether a read can reach it.
_DEFINITIONS = """
SELECT definition, is_read FROM (
    SELECT 'pg_class'::regclass, oid, format('CREATE OR REPLACE VIEW %s %s AS %s', oid::regclass,
        'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid)), true
    FROM pg_class WHERE oid >= 16384 AND relkind = 'v' AND relpersistence = 'p'
    UNION ALL SELECT 'pg_proc'::regclass, oid, pg_get_functiondef(oid),
        prokind = 'f' AND prorettype <> 'trigger'::regtype
    FROM pg_proc WHERE oid >= 16384 AND prokind IN ('f', 'p') AND prolang NOT IN (12, 13)
        AND pronamespace <> 'pg_catalog'::regnamespace
    UNION ALL SELECT 'pg_class'::regclass, adrelid,
        format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname,
            pg_get_expr(adbin, adrelid)), false
    FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attgenerated = ''
    UNION ALL SELECT 'pg_type'::regclass, oid,
        format('ALTER DOMAIN %s SET DEFAULT %s', oid::regtype, pg_get_expr(typdefaultbin, 0)), false
    FROM pg_type WHERE oid >= 16384 AND typdefaultbin IS NOT NULL
    UNION ALL SELECT 'pg_policy'::regclass, oid, format('ALTER POLICY %I ON %s %s %s', polname,
        polrelid::regclass, 'USING (' || pg_get_expr(polqual, polrelid) || ')',
        'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'), true
    FROM pg_policy
) AS stored (class, id, definition, is_read)
WHERE NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class, id, 'e'))
"""


def pinned(sql: str, now: datetime, tables: Tables = tuple) -> str:
    return clock.pinned(sql, now, SYNTAX, partial(_edits, cache(tables)), _BEFORE_CODE)


def redefinitions(
    query: Callable[[str], list[Row]], now: datetime, *, for_reads: bool
) -> list[str]:
    """Statements that pin the stored views, routines, defaults and policies that are not yet."""
    stored = (sql for sql, is_read in query(_DEFINITIONS) if is_read or not for_reads)
    return [new for sql in stored if _epoch(now) not in sql and (new := pinned(sql, now)) != sql]


def _edits(tables: Tables, sql: str, words: list[Word], now: datetime) -> Iterator[Edit]:
    for call in clock.calls(sql, words, STANDARD_CLOCK | FUNCTIONS.clock, _SCHEMA):
        is_keyword = call.name in STANDARD_CLOCK
        if is_keyword != (call.brackets == "()") and (is_keyword or call.brackets):
            yield Edit(call.start, call.end, _in_place_of(call.name, call.brackets, now))
    for index, word in enumerate(words):
        if word.kind == "string" and (found := _MOMENT.fullmatch(word.text.strip())):
            if is_a_time(words, index, tables):
                yield Edit(word.start, word.end, f"'{_spelt(found[1], now)}{found[2] or ''}'")
        elif word.text == "age" and _is_age_at_present(words, index):
            opening = words[index + 1].end
            yield Edit(opening, opening, _in_place_of("current_date", "", now) + ", ")


def _in_place_of(name: str, brackets: str, now: datetime) -> str:
    """The call stays in it, never to be used: its column keeps its name, and an index or a
    generated column that reads the clock is still refused."""
    call, moment = name + brackets, f"pg_catalog.to_timestamp({_epoch(now)})"
    kind = _TYPES.get(name, "timestamptz") + brackets.replace("()", "")
    if name == "timeofday":
        kind, moment = "text", f"pg_catalog.to_char({moment}, 'Dy Mon DD HH24:MI:SS.US YYYY TZ')"
    value = f"CAST({moment} AS {kind})"
    return f"CAST(CASE WHEN {call} IS NOT NULL THEN {value} ELSE {call} END AS {kind})"


def _epoch(now: datetime) -> str:
    return f"{now.timestamp():.6f}"


def _spelt(text: str, now: datetime) -> str:
    return str(now.date() + timedelta(_DAYS[text])) if text in _DAYS else str(now)


def _is_age_at_present(words: list[Word], index: int) -> bool:
    """With one argument it counts up to today, unless that argument is a transaction's id."""
    is_call = [word[:2] for word in words[index + 1 : index + 2]] == [("mark", "(")]
    if not is_call or clock.start_of_call(words, index, _SCHEMA) is None:
        return False
    depth = words[index].depth
    for position in range(index + 2, len(words)):
        word = words[position]
        if word.depth == depth:
            return position > index + 2 and not words[position - 1].text.endswith(_TRANSACTION_IDS)
        if word.depth == depth + 1 and word[:2] == ("mark", ","):
            break
    return False
