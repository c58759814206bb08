"""What a PostgreSQL connection holds besides its database, and how to give that to another."""

from dialects.base import Ask
from dialects.errors import SqlError

_UNDEFINED = "55000"
_HOLDS_MORE = """SELECT
    EXISTS (SELECT FROM pg_catalog.pg_depend
        WHERE refclassid = 'pg_catalog.pg_namespace'::regclass
        AND refobjid = pg_catalog.pg_my_temp_schema())
    OR EXISTS (SELECT FROM pg_catalog.pg_settings WHERE source = 'session')
    OR EXISTS (SELECT FROM pg_catalog.pg_prepared_statements WHERE from_sql)
    OR EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE is_holdable)
    OR EXISTS (SELECT FROM pg_catalog.pg_listening_channels())
    OR EXISTS (SELECT FROM pg_catalog.pg_locks
        WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid())"""
_SEQUENCES = """SELECT pg_catalog.quote_literal(pg_catalog.format('%I.%I', schemaname,
    sequencename)), last_value FROM pg_catalog.pg_sequences WHERE last_value IS NOT NULL"""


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
