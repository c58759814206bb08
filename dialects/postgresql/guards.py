"""What the administrator sets up inside a database, so that others need no privileges there."""

import re

from dialects.postgresql.roles import IS_SHOWN
from dialects.postgresql.script import split


def _named(patterns: str) -> str:
    """Only `%` is special. Regular expressions would double the time to make a reader."""
    escaped = patterns.replace("_", "\\_").split()
    return f"p.proname LIKE ANY (string_to_array($${','.join(escaped)}$$, ','))"


_HARMLESS_VOLATILE = _named(
    """random random_normal gen_random_uuid uuidv4 uuidv7 clock_timestamp timeofday bernoulli system
    pg_sleep% pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size"""
)
_SHOWS_THE_READER = _named(
    """pg_stat_get_% current_setting pg_show_all_settings pg_cursor pg_prepared_statement
    has_function_privilege aclexplode"""
)

# Without a volatile function a SELECT can change nothing, not even its session, and without a
# handler it cannot hide a refusal. A reader that is refused starts again on a private copy.
# Role 10 is the server's first superuser.
LOCK_READER = f"""
UPDATE pg_catalog.pg_proc p SET proacl = ARRAY[makeaclitem(10, 10, 'EXECUTE', false)]
FROM pg_catalog.pg_language l
WHERE l.oid = p.prolang AND CASE
    WHEN p.pronamespace = 'pg_catalog'::regnamespace
    THEN p.provolatile = 'v' AND NOT {_HARMLESS_VOLATILE} OR {_SHOWS_THE_READER}
    ELSE p.provolatile = 'v'
        OR l.lanname NOT IN ('internal', 'c', 'sql', 'plpgsql')
        OR l.lanname = 'plpgsql' AND p.prosrc ~* 'exception'
    END
"""

_NOT_ANOTHERS = "({0} !~ '_[ct]_[0-9a-z_]{{8,}}$' OR {0} = current_database())"
_OR_SUPERUSER = " OR current_setting('is_superuser')::bool"
_FILTERED_VIEWS = {
    "pg_roles": f"{_NOT_ANOTHERS.format('rolname')} AND {IS_SHOWN}",
    "pg_user": _NOT_ANOTHERS.format("usename"),
    "pg_stat_database": _NOT_ANOTHERS.format("datname") + " IS NOT FALSE",
    "pg_stat_database_conflicts": _NOT_ANOTHERS.format("datname"),
    "pg_stat_activity": "usename = session_user" + _OR_SUPERUSER,
    "pg_locks": "pid = pg_backend_pid()" + _OR_SUPERUSER,
}
_FILTERED_TABLES = {
    "pg_database": _NOT_ANOTHERS.format("datname"),
    "pg_db_role_setting": "setrole = 0 OR setrole IN (SELECT oid FROM pg_roles)",
    "pg_auth_members": "ARRAY[roleid, member] <@ ARRAY(SELECT oid FROM pg_roles)",
    "pg_shdepend": """(SELECT oid FROM pg_database WHERE datname = current_database())
        = CASE dbid WHEN 0 THEN objid ELSE dbid END""",
}


def _rename(old: str, new: str) -> str:
    """ALTER TABLE would lock the table for the whole server. Its name is this database's own."""
    return f"""
UPDATE pg_type SET typname = '{new}' WHERE typrelid = '{old}'::regclass;
UPDATE pg_class SET relname = '{new}', relacl = '{{}}' WHERE oid = '{old}'::regclass;"""


# These catalogs are the whole server's, so they would show what other tasks are doing.
HIDE_OTHER_COPIES = (
    "SET allow_system_table_mods = on;"
    + "".join(
        f"""DO $do$ BEGIN EXECUTE format($$CREATE OR REPLACE VIEW pg_catalog.{view} AS
        SELECT * FROM (%s) whole WHERE {shown}$$, rtrim(pg_get_viewdef('{view}'), ';'));
        END $do$;"""
        for view, shown in _FILTERED_VIEWS.items()
    )
    + "".join(
        f"""{_rename(table, f"{table}_whole")}
        CREATE VIEW pg_catalog.{table} AS SELECT * FROM {table}_whole WHERE {shown};
        GRANT SELECT ON pg_catalog.{table} TO PUBLIC;"""
        for table, shown in _FILTERED_TABLES.items()
    )
)
SHOW_WHOLE_SERVER = "".join(
    f"""DROP VIEW {table}; {_rename(f"{table}_whole", table)}
    UPDATE pg_class SET relacl = NULL WHERE oid = '{table}'::regclass;
    GRANT SELECT ON {table} TO PUBLIC;"""
    for table in reversed(_FILTERED_TABLES)  # A later view may read an earlier one.
)

# A dump's DISABLE TRIGGER ALL needs a superuser. This lasts only while a template loads.
CREATE_TRIGGER_SWITCH = """
CREATE FUNCTION pg_catalog.sqlsandbox_skip_triggers(boolean) RETURNS text
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS
$$ SELECT set_config(
    'session_replication_role', CASE WHEN $1 THEN 'replica' ELSE 'origin' END, false) $$
"""
DROP_TRIGGER_SWITCH = "DROP FUNCTION pg_catalog.sqlsandbox_skip_triggers"

_CREATE_EXTENSION = re.compile(
    r"""(?:\s|--[^\n]*+|/\*.*?\*/)*+CREATE\s+EXTENSION\s+(IF\s+NOT\s+EXISTS\s+)?"?([\w-]+)"?
    (?:\s+WITH)?(?:\s+SCHEMA\s+"?(\w+)"?)?(?:\s+CASCADE)?\s*""",
    re.I | re.S | re.X,
)


def extension_installer(owner: str) -> str:
    """The allowed names are the comment on `owner`, so a changed setting needs no rebuild."""
    return f"""
CREATE PROCEDURE pg_catalog.sqlsandbox_create_extension(name text, place name, may_exist boolean)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT coalesce(name = ANY (string_to_array(
        shobj_description('{owner}'::regrole, 'pg_authid'), ',')), false) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to create that extension';
    END IF;
    EXECUTE format('CREATE EXTENSION %s %I SCHEMA %I',
        CASE WHEN may_exist THEN 'IF NOT EXISTS' END, name, place);
END $$"""


def through_installer(sql: str, allowed: tuple[str, ...]) -> str:
    """`sql`, with each CREATE EXTENSION that the settings allow handed to the installer."""
    if "extension" in sql.lower():
        for statement in split(sql):
            found = _CREATE_EXTENSION.fullmatch(statement)
            if found and (name := found[2].lower()) in allowed:
                arguments = f"'{name}', '{found[3] or 'public'}', {bool(found[1])}"
                call = f"CALL pg_catalog.sqlsandbox_create_extension({arguments})"
                sql = sql.replace(statement, call, 1)
    return sql
