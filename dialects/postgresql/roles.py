"""The roles that dumps name in policies and grants. They have no login, member or privilege."""

from contextlib import suppress

from dialects.errors import EngineUnavailable
from dialects.postgresql.admin import Admin

_MARK = "named by a dump"


def add_role(admin: Admin, prefix: str, name: str) -> None:
    quoted = '"' + name.replace('"', '""') + '"'
    if not name.startswith(prefix):
        with suppress(EngineUnavailable):  # The name is reserved, or another build was quicker.
            admin.run(f"CREATE ROLE {quoted} NOLOGIN; COMMENT ON ROLE {quoted} IS '{_MARK}'")


def drop_unused_roles(admin: Admin) -> None:
    for (role,) in admin.run(
        f"SELECT oid::regrole::text FROM pg_roles WHERE shobj_description(oid, 'pg_authid')"
        f" = '{_MARK}' AND oid NOT IN (SELECT refobjid FROM pg_shdepend)"
    ):
        admin.run(f"DROP ROLE {role}")
