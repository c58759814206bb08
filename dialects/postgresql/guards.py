"""What the administrator sets up inside a database, so that others need no privileges there."""

import re

from dialects.postgresql.script import split

_HARMLESS_VOLATILE = (
    "^(random|random_normal|gen_random_uuid|uuidv[47]|clock_timestamp|timeofday|bernoulli|system"
    "|pg_sleep.*|pg_(relation|table|indexes|total_relation)_size)$"
)
_SHOWS_THE_READER = (
    "^(pg_stat_get_.*|current_setting|pg_show_all_settings|pg_cursor|pg_prepared_statement"
    "|has_function_privilege|aclexplode)$"
)

# Without a volatile function a SELECT can change nothing, not even its session, and without a
# handler it cannot hide a refusal. A reader that is refused starts again on a private copy.
# Role 10 is the server's first superuser.
LOCK_READER = f"""
UPDATE pg_catalog.pg_proc p SET proacl = ARRAY[makeaclitem(10, 10, 'EXECUTE', false)]
FROM pg_catalog.pg_language l
WHERE l.oid = p.prolang AND CASE
    WHEN p.pronamespace = 'pg_catalog'::regnamespace
    THEN p.provolatile = 'v' AND p.proname !~ '{_HARMLESS_VOLATILE}'
        OR p.proname ~ '{_SHOWS_THE_READER}'
    ELSE p.provolatile = 'v'
        OR l.lanname NOT IN ('internal', 'c', 'sql', 'plpgsql')
        OR l.lanname = 'plpgsql' AND p.prosrc ~* 'exception'
    END
"""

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
