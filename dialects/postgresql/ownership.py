"""Passes all that one role has in a database to another role."""

from dialects.postgresql.admin import Admin

# Unless a superuser asks, a function's new owner must already have a right to its schema.
_SCHEMAS = """SELECT format('ALTER SCHEMA %I OWNER TO {new}', nspname)
    FROM pg_namespace WHERE nspowner = '{old}'::regrole"""
_ROLE = """CASE {role} WHEN 0 THEN 'PUBLIC' WHEN '{{old}}'::regrole::oid THEN '{{new}}'
    ELSE {role}::regrole::text END"""
# REASSIGN OWNED leaves policies and default privileges with the old role.
_LEFT_BEHIND = f"""
WITH defaults AS (
    SELECT defaclacl AS acl, defaclnamespace = 0 AS everywhere,
        'ALTER DEFAULT PRIVILEGES FOR ROLE {{new}}' || CASE defaclnamespace WHEN 0 THEN ''
            ELSE ' IN SCHEMA ' || defaclnamespace::regnamespace END AS start,
        CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'T' THEN 'TYPES'
            WHEN 'f' THEN 'FUNCTIONS' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END AS kind
    FROM pg_default_acl WHERE defaclrole = '{{old}}'::regrole)
SELECT format('ALTER POLICY %I ON %s TO %s', polname, polrelid::regclass,
        (SELECT string_agg({_ROLE.format(role="id")}, ', ') FROM unnest(polroles) id)), 1
    FROM pg_policy WHERE '{{old}}'::regrole::oid = ANY (polroles)
UNION ALL SELECT format('%s REVOKE ALL ON %s FROM PUBLIC, {{new}}', start, kind), 2
    FROM defaults WHERE everywhere
UNION ALL SELECT format('%s GRANT %s ON %s TO %s',
        start, privilege_type, kind, {_ROLE.format(role="grantee")}), 3
    FROM defaults, aclexplode(acl)
ORDER BY 2
"""


ADOPT = "CALL pg_catalog.sqlsandbox_adopt()"


def reassignment(old: str, new: str) -> str:
    return f"REASSIGN OWNED BY {old} TO {new}"


def adoption_procedure(owner: str) -> str:
    """With it a copy's own session takes the objects, which saves the administrator a login."""
    return f"""CREATE PROCEDURE pg_catalog.sqlsandbox_adopt() LANGUAGE sql SECURITY DEFINER
        AS $$ {reassignment(owner, "SESSION_USER")} $$"""


def hand_over_script(admin: Admin, database: str, old: str, new: str, *, superuser: bool) -> str:
    """It holds for every clone of `database` too."""
    queries = [_LEFT_BEHIND] if superuser else [_SCHEMAS, _LEFT_BEHIND]
    found = [row[0] for sql in queries for row in admin.run(sql.format(old=old, new=new), database)]
    return "; ".join([*found, reassignment(old, new)])
