"""Reads the schema. The queries run with `pg_catalog` alone on the search path."""

import json
from collections.abc import Callable
from typing import Any

from dialects.results import Catalog, ForeignKey, Table, TableColumn
from dialects.values import Row

_OURS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_NAME = "CASE n.nspname WHEN 'public' THEN {0}::text ELSE n.nspname || '.' || {0} END"


def _names(relation: str, numbers: str) -> str:
    return f"""ARRAY(SELECT attname FROM unnest({numbers}) WITH ORDINALITY u (number, place)
        JOIN pg_attribute ON attrelid = {relation} AND attnum = number ORDER BY place)"""


_TABLES = f"""
SELECT {_NAME.format("c.relname")},
    CASE c.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || format('%I.%I', n.nspname, c.relname),
    (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod), attnotnull,
            quote_ident(attname), pg_get_expr(adbin, adrelid), attidentity, attgenerated)
        ORDER BY attnum)
     FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)::text,
    (SELECT json_agg(json_build_array(contype, pg_get_constraintdef(k.oid),
            {_names("conrelid", "conkey")},
            (SELECT {_NAME.format("r.relname")} FROM pg_class r
             JOIN pg_namespace n ON n.oid = r.relnamespace WHERE r.oid = confrelid),
            {_names("confrelid", "confkey")})
        ORDER BY contype <> 'p', conname)
     FROM pg_constraint k WHERE conrelid = c.oid AND contype IN ('p', 'f', 'u', 'c', 'x'))::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND {_OURS}
ORDER BY 1
"""

_OTHERS = f"""
WITH relation AS (
    SELECT c.oid, c.relkind, {_NAME.format("c.relname")} AS name
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {_OURS})
SELECT 'view', name, pg_get_viewdef(oid) FROM relation WHERE relkind IN ('v', 'm')
UNION ALL SELECT 'index', name, pg_get_indexdef(oid) FROM relation WHERE relkind IN ('i', 'I')
UNION ALL SELECT 'sequence', name, '' FROM relation WHERE relkind = 'S'
UNION ALL SELECT 'constraint', name || '.' || conname, pg_get_constraintdef(k.oid)
    FROM pg_constraint k JOIN relation r ON r.oid = conrelid
UNION ALL SELECT 'trigger', name || '.' || tgname, pg_get_triggerdef(t.oid)
    FROM pg_trigger t JOIN relation r ON r.oid = tgrelid WHERE NOT tgisinternal
UNION ALL SELECT 'rule', name || '.' || rulename, pg_get_ruledef(w.oid)
    FROM pg_rewrite w JOIN relation r ON r.oid = ev_class WHERE rulename <> '_RETURN'
UNION ALL SELECT 'policy', name || '.' || polname, coalesce(pg_get_expr(polqual, polrelid), '')
    FROM pg_policy JOIN relation r ON r.oid = polrelid
UNION ALL SELECT 'routine', {_NAME.format("proname")},
        CASE prokind WHEN 'a' THEN pg_get_function_arguments(p.oid)
        ELSE pg_get_functiondef(p.oid) END
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE {_OURS}
UNION ALL SELECT 'type', {_NAME.format("typname")},
        ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)::text
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE {_OURS} AND (typtype IN ('e', 'd', 'r')
        OR typrelid IN (SELECT oid FROM relation WHERE relkind = 'c'))
UNION ALL SELECT 'schema', nspname::text, '' FROM pg_namespace n WHERE {_OURS}
"""


def read_catalog(query: Callable[[str], list[Row]]) -> Catalog:
    return Catalog(tuple(_table(*row) for row in query(_TABLES)), frozenset(query(_OTHERS)))


def _table(name: str, reference: str, columns_json: str | None, keys_json: str | None) -> Table:
    columns, constraints = json.loads(columns_json or "[]"), json.loads(keys_json or "[]")
    lines = [_column_ddl(*column[1:]) for column in columns] + [key[1] for key in constraints]
    title = reference.removeprefix("ONLY ").removeprefix("public.")
    body = ",\n    ".join(lines).replace("REFERENCES public.", "REFERENCES ")
    return Table(
        name,
        reference,
        tuple(TableColumn(column[0], column[1], nullable=not column[2]) for column in columns),
        next((tuple(key[2]) for key in constraints if key[0] == "p"), ()),
        tuple(ForeignKey(tuple(k[2]), k[3], tuple(k[4])) for k in constraints if k[0] == "f"),
        f"CREATE TABLE {title} (\n    {body}\n)",
    )


def _column_ddl(
    type_name: str, required: bool, name: str, default: Any, identity: str, generated: str
) -> str:
    parts = [name, type_name]
    if identity:
        parts.append(f"GENERATED {'ALWAYS' if identity == 'a' else 'BY DEFAULT'} AS IDENTITY")
    elif generated:
        parts.append(f"GENERATED ALWAYS AS ({default}) STORED")
    elif default:
        parts.append(f"DEFAULT {default}")
    return " ".join([*parts, "NOT NULL"] if required else parts)
