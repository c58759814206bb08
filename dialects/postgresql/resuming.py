"""What a PostgreSQL connection holds besides its database, and how to give that to another."""

import re

from dialects.base import Ask
from dialects.errors import SqlError
from dialects.postgresql.script import SYNTAX
from dialects.scanning import Scanner, lines_of

_UNDEFINED = "55000"
_NAMES_THE_LOGIN = (
    r"""(^|[^\w"'.$])(current_(user|role|database|catalog)|session_user|user)($|[^\w"'$])"""
)
"""A snapshot's copy has another name, which would not match one that was stored before."""
_HOLDS_MORE = f"""SELECT
    EXISTS (SELECT FROM (
        SELECT prosrc FROM pg_catalog.pg_proc
        WHERE oid >= 16384 AND pronamespace <> 'pg_catalog'::regnamespace
        AND oid NOT IN (SELECT objid FROM pg_catalog.pg_depend WHERE deptype = 'e')
        UNION ALL SELECT pg_catalog.pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef
        ) stored (code) WHERE code ~* $re${_NAMES_THE_LOGIN}$re$)
    OR EXISTS (SELECT FROM pg_catalog.pg_depend
        WHERE refclassid = 'pg_catalog.pg_namespace'::regclass
        AND refobjid = pg_catalog.pg_my_temp_schema())
    OR EXISTS (SELECT FROM pg_catalog.pg_settings WHERE source = 'session')
    OR EXISTS (SELECT FROM pg_catalog.pg_prepared_statements WHERE from_sql)
    OR EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE is_holdable)
    OR EXISTS (SELECT FROM pg_catalog.pg_listening_channels())
    OR EXISTS (SELECT FROM pg_catalog.pg_locks
        WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid())"""
_SEQUENCES = """SELECT pg_catalog.quote_literal(pg_catalog.format('%I.%I', schemaname,
    sequencename)), last_value FROM pg_catalog.pg_sequences"""


def names_the_login(sql: str) -> bool:
    if not re.search(_NAMES_THE_LOGIN, sql, re.I):
        return False
    code = (text for kind, text, _ in Scanner(lines_of(sql), SYNTAX) if kind == "code")
    return any(re.search(_NAMES_THE_LOGIN, text, re.I) for text in code)


def session_state(ask: Ask) -> list[str] | None:
    if ask(_HOLDS_MORE)[0][0]:
        return None
    drawn = []
    for name, last in ask(_SEQUENCES):
        if (current := _value(ask, f"currval({name})")) not in (None, last):
            return None
        drawn += [(name, last)] * (current is not None)
    # Drawing a sequence's last value once more sets currval and lastval, and nothing else.
    last_drawn = _value(ask, "lastval()")
    return [
        f"SELECT pg_catalog.setval({name}, {value}, false), pg_catalog.nextval({name})"
        for name, value in sorted(drawn, key=lambda each: each[1] == last_drawn)
    ]


def _value(ask: Ask, call: str) -> int | None:
    try:
        return int(ask(f"SELECT pg_catalog.{call}")[0][0])
    except SqlError as error:
        if error.code != _UNDEFINED:
            raise
        return None
