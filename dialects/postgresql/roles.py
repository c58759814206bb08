"""The roles that dumps name in policies and grants. They have no login, member or privilege.

A role is the whole server's, so a database is shown only those that something in it depends on.
"""

import re
from collections.abc import Collection
from contextlib import suppress

from dialects.errors import EngineUnavailable
from dialects.postgresql.admin import Admin
from dialects.postgresql.databases import plain
from dialects.postgresql.script import SYNTAX
from dialects.scanning import Scanner, first_word, lines_of, quote

_MARK = "named by a dump"
_IS_A_DUMPS = f"pg_catalog.shobj_description({{0}}, 'pg_authid') = '{_MARK}'"
_USED_HERE = """{0} IN (SELECT refobjid FROM pg_catalog.pg_shdepend WHERE dbid =
    (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))"""
IS_SHOWN = f"(({_IS_A_DUMPS}) IS NOT TRUE OR {_USED_HERE})".format("oid")

_NAMES_ROLES = re.compile(r"GRANT |REVOKE |(CREATE|ALTER) POLICY |ALTER DEFAULT PRIVILEGES ")
_WORD = re.compile(r"[\w$]+|\S")


def add_role(admin: Admin, prefix: str, name: str) -> None:
    quoted = quote(name)
    if not name.startswith(prefix):
        with suppress(EngineUnavailable):  # The name is reserved, or another build was quicker.
            admin.run(f"CREATE ROLE {quoted} NOLOGIN; COMMENT ON ROLE {quoted} IS '{_MARK}'")


def keep_roles(admin: Admin, database: str, asked_for: Collection[str]) -> None:
    """Grant its roles something that is of no use, and that no task can revoke."""
    found = admin.run(
        f"SELECT rolname, {_USED_HERE} FROM pg_authid WHERE {_IS_A_DUMPS}".format("pg_authid.oid"),
        database,
    )
    if own := [quote(name) for name, is_used in found if is_used or name in asked_for]:
        admin.run(f"GRANT USAGE ON TYPE pg_catalog.void TO {', '.join(own)}", database)


def refusal_of_others_roles(sql: str) -> str | None:
    """A statement that fails as `sql` would if other databases' roles did not exist."""
    if first_word(sql, SYNTAX) not in ("GRANT", "REVOKE", "CREATE", "ALTER"):
        return None
    pieces: list[str] = []
    for kind, text, _ in Scanner(lines_of(sql), SYNTAX):
        pieces += _WORD.findall(text) if kind == "code" else [text] * (kind == "quoted")
    words = [piece.upper() for piece in pieces]
    if not _NAMES_ROLES.match(" ".join(words[:4])) or "RENAME" in words:
        return None
    marks = ("TO", "USING", "WITH") if words[1] == "POLICY" else ("TO", "FROM")
    start = next((n for n, word in enumerate(words) if word in marks), len(words))
    names = []
    for n in range(start, len(words) - 1, 2):
        if words[n] not in ("TO", "FROM", ","):
            break
        names.append(plain(pieces[n + 1]).encode(errors="replace").hex())
    return f"""DO $$ DECLARE named text; BEGIN
        FOR named IN SELECT pg_catalog.convert_from(pg_catalog.decode(digits, 'hex'), 'UTF8')
            FROM pg_catalog.unnest('{{{",".join(names)}}}'::text[]) digits
        LOOP
            IF {_IS_A_DUMPS.format("pg_catalog.to_regrole(pg_catalog.quote_ident(named))")}
                AND named NOT IN (SELECT rolname FROM pg_catalog.pg_roles)
            THEN RAISE undefined_object USING MESSAGE = 'role "' || named || '" does not exist';
            END IF;
        END LOOP; END $$"""


def drop_unused_roles(admin: Admin) -> None:
    for (role,) in admin.run(
        f"SELECT oid::regrole::text FROM pg_roles WHERE shobj_description(oid, 'pg_authid')"
        f" = '{_MARK}' AND oid NOT IN (SELECT refobjid FROM pg_shdepend)"
    ):
        admin.run(f"DROP ROLE {role}")
