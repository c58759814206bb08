"""Reads the schema. The queries run with `pg_catalog` alone on the search path."""

import json
import threading
from typing import Any

from cachetools import LRUCache

from dialects.postgresql.object_queries import FINGERPRINT, NAME, OBJECTS, OURS, column_names
from dialects.postgresql.objects import Query, objects_of, with_counters
from dialects.results import Catalog, ForeignKey, Table, TableColumn

_TABLES = f"""
SELECT {NAME.format("c.relname")},
    CASE c.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || format('%I.%I', n.nspname, c.relname),
    (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod), attnotnull,
            quote_ident(attname), pg_get_expr(adbin, adrelid), attidentity, attgenerated)
        ORDER BY attnum)
     FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)::text,
    (SELECT json_agg(json_build_array(contype, pg_get_constraintdef(k.oid),
            {column_names("conrelid", "conkey")},
            (SELECT {NAME.format("r.relname")} FROM pg_class r
             JOIN pg_namespace n ON n.oid = r.relnamespace WHERE r.oid = confrelid),
            {column_names("confrelid", "confkey")})
        ORDER BY contype <> 'p', conname)
     FROM pg_constraint k WHERE conrelid = c.oid AND contype IN ('p', 'f', 'u', 'c', 'x'))::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND {OURS}
ORDER BY 1
"""


_known: LRUCache[str, Catalog] = LRUCache(64)
_lock = threading.Lock()


def read_catalog(query: Query, *, is_superuser: bool = False) -> Catalog:
    """Most tasks run no DDL, and a fingerprint shows that in a fraction of the time.

    It leaves out roles, which only a superuser can change.
    """
    [(fingerprint,)] = query(FINGERPRINT)
    with _lock:
        catalog = None if is_superuser else _known.get(fingerprint)
    if catalog is None:
        catalog = Catalog(tuple(_table(*row) for row in query(_TABLES)), objects_of(query(OBJECTS)))
        if not is_superuser:
            with _lock:
                _known[fingerprint] = catalog
    return Catalog(catalog.tables, with_counters(catalog.objects, query))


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
