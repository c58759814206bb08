"""The kinds of statement in a dump that a login without privileges cannot simply send."""

import re

from dialects.postgresql.databases import NAME

_MONITORS = """adminpack amcheck hypopg pageinspect pg_buffercache pg_freespacemap pg_prewarm
    pg_qualstats pg_repack pg_stat_kcache pg_stat_monitor pg_stat_statements pg_visibility
    pg_wait_sampling pg_walinspect pgaudit pgrowlocks pgstattuple sslinfo system_stats"""
_RENAMES_OWNER = r"[^;]{0,2000}\sRENAME\s+((COLUMN|CONSTRAINT|ATTRIBUTE)\s+)?OWNER\s"

OWNER_AMONG_CHANGES = re.compile(
    rf"""'(?:[^']|'')*'|"[^"]*"|(,\s*OWNER\s+TO\s+{NAME}|(?<=\s)OWNER\s+TO\s+{NAME}\s*,)""", re.I
)
"""In ALTER TABLE. Quoted text is matched too, so that it is passed over."""

FOR_THE_SERVER = re.compile(
    rf"""(CREATE|ALTER|DROP)\s+(ROLE|USER|GROUP|TABLESPACE|PUBLICATION|SUBSCRIPTION)\b
    | (ALTER\s+SYSTEM|SECURITY\s+LABEL|ALTER\s+DEFAULT\s+PRIVILEGES|REASSIGN\s+OWNED)\b
    | (GRANT|REVOKE)\b(?!.*?\bON\s+(?!\s|DATABASE\b|TABLESPACE\b|PARAMETER\b))
    | ALTER\s(?!{_RENAMES_OWNER})[^;]{{0,2000}}\sOWNER\s+TO\s+{NAME}$
    | (SET|RESET)\s+((SESSION|LOCAL)\s+)?(SESSION\s+AUTHORIZATION|AUTHORIZATION|ROLE
        |default_tablespace)\b
    | COMMENT\s+ON\s+(DATABASE|EXTENSION|ROLE|TABLESPACE|PUBLICATION|SUBSCRIPTION
        |(PROCEDURAL\s+)?LANGUAGE)\b
    | (CREATE|DROP)\s+(OR\s+REPLACE\s+)?((TRUSTED|PROCEDURAL)\s+)*(LANGUAGE|EXTENSION)\s+
        (IF\s+(NOT\s+)?EXISTS\s+)?"?(plpgsql|{"|".join(_MONITORS.split())})\b
    | SELECT\s+\*\s+FROM\s+pg_catalog\.pg_restore_\w+_stats\(
    | UPDATE\s+pg_catalog\.pg_database\b""",
    re.I | re.S | re.X,
)
"""About the server that the dump came from, its roles, its statistics or how it was watched."""

HIDES_ROWS = re.compile(
    rf"ALTER\s+TABLE\s+(ONLY\s+)?({NAME}\.)?{NAME}\s+FORCE\s+ROW\s+LEVEL\s+SECURITY$", re.I
)
"""From their owner, who here stands in for the superuser that psql would have been."""

MAY_FAIL = (
    (re.compile(r"SET\s+\w+\s*(=|TO\b)", re.I), ("42704", "0A000")),
    (re.compile(r"CREATE\s+SCHEMA\s+\"?public\b", re.I), ("42P06",)),
    (re.compile(r"GRANT\b|REVOKE\b", re.I), ("42704", "42501")),
)
"""With the errors that are this server's doing: a setting is another release's, the schema `public`
is there already, and a role is missing or is not ours to speak for."""

MAY_FAIL_IN_A_DUMP = (
    *MAY_FAIL,
    (re.compile(r"DROP\b|ALTER\s+(FOREIGN\s+)?TABLE\s[^,]*\sDROP\s[^,]*$", re.I),
        ("42P01", "42704", "42883", "3F000")),
    (re.compile(r"SELECT\s+pg_catalog\.lo_unlink\(", re.I), ("42704",)),
    (re.compile(r"CREATE\s+SCHEMA\b", re.I), ("42P06",)),
    (re.compile(r"GRANT\b|REVOKE\b", re.I), ("42P01", "42883", "42601", "0LP01")),
)  # fmt: skip
"""And those after which psql goes on to the same tables: what --clean drops is not there yet, or a
privilege is another release's."""

NEEDS_NO_BEGIN = re.compile(
    r"""(ABORT|BEGIN|START|COMMIT|END|ROLLBACK|VACUUM|CLUSTER$|DISCARD\s+ALL
    | (CREATE|DROP)\s+(UNIQUE\s+)?INDEX\s+CONCURRENTLY
    | REINDEX\s+(DATABASE|SYSTEM|\w+\s+CONCURRENTLY))\b""",
    re.I | re.X,
)
"""Without AUTOCOMMIT, psql begins a transaction before any other statement."""

NEW_ROLE = re.compile(rf"CREATE\s+(?:ROLE|GROUP|USER(?!\s+MAPPING\b))\s+({NAME})", re.I)
ROWS = re.compile(r"INSERT\b|COPY\b", re.I)
HAS_DATA = re.compile(r"COPY\b.*\bFROM\s+STDIN\b", re.I | re.S)
TABLE = re.compile(r"CREATE\s+(\w+\s+){0,3}?(TABLE|VIEW)\b", re.I)
ALTER_TABLE = re.compile(r"ALTER\s+TABLE\b", re.I)
POLICY = re.compile(r"(CREATE|ALTER)\s+POLICY\b", re.I)
ENCODING = re.compile(r"SET\s+(SESSION\s+)?(client_encoding|NAMES)\b", re.I)
ON_A_DATABASE = re.compile(r"(CREATE|ALTER|DROP)\s+DATABASE\b", re.I)
NEW_DATABASE = re.compile(rf"CREATE\s+DATABASE\s+({NAME})", re.I)
DROPPED_DATABASE = re.compile(rf"DROP\s+DATABASE\s+(?:IF\s+EXISTS\s+)?({NAME})", re.I)
DATABASE_SETTING = re.compile(
    rf"ALTER\s+DATABASE\s+({NAME})\s+(?:SET\s+(TIME\s+ZONE|{NAME}(?:\.{NAME})*)\s*(?:=|TO\b)?(.+)"
    rf"|RESET\s+({NAME}(?:\.{NAME})*))",
    re.I | re.S,
)
ALL_TRIGGERS = re.compile(r"(ALTER\s+TABLE\s.{1,300}\s(DISABLE|ENABLE)\s+TRIGGER)\s+ALL$", re.I)
REPLICATION_ROLE = re.compile(r"SET\s+session_replication_role\s*(?:=|TO\b)\s*'?(\w+)'?$", re.I)
SCHEMA_WITH_OWNER = re.compile(
    rf"(CREATE\s+SCHEMA\s+(?:IF\s+NOT\s+EXISTS\s+)?)({NAME}\s+)?AUTHORIZATION\s+({NAME})$", re.I
)
