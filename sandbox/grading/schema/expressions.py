"""Probes checks, defaults, generated columns, policies and the expressions of indexes.

Each is worked out on rows in a scratch table, whose columns have the real ones' types.
"""

import re
from collections.abc import Sequence

from dialects.objects import CatalogObject
from dialects.results import TableColumn
from sandbox.grading.schema.findings import Doubt, brief
from sandbox.grading.schema.probing import Probe, Prober, Seen, rows_seen
from sandbox.grading.schema.schema import Schema, words_in
from sandbox.grading.schema.values import NULL, combinations, type_in_use

_SCRATCH = "sqlsandbox_probe"
_MOST_ROWS = 120
_MOST_VARIANTS = 400
_DRAWS = 40
_OF_EACH_TYPE = ("1", "1.5", "'ab'", "x'00'")
"""SQLite lets any column hold them."""
_SEQUENCE = re.compile(r"nextval\(+'([^']+)'")
_SETTING = re.compile(r"current_setting\(('[\w.]+')")


def probe_default(doubt: Doubt, gold: Schema, prober: Prober) -> str | None:
    """Many draws tell chance from a constant."""
    [wanted], [given] = doubt.gold, doubt.pred
    column = _column_of(wanted, gold)
    name = gold.dialect.quote(column.name)
    if _sequences_in(given) and _sequences_in(wanted) - _sequences_in(given):
        return "it draws from another sequence"  # which may be at the same value for now

    def script(each: CatalogObject, draws: int, shown: str) -> list[str]:
        rows = ", ".join([f"({each.text('default')})"] * draws)
        insert = f"INSERT INTO {_SCRATCH} VALUES {rows}"
        return [gold.dialect.begin, insert, f"SELECT {shown} FROM {_SCRATCH}"]

    varies = f"CASE WHEN COUNT(DISTINCT {name}) > 1 THEN 'several values' ELSE 'one value' END"
    probes = [
        _scratch_table(gold, wanted.parent, [column]),
        Probe("in a new row", script(wanted, 1, name), script(given, 1, name)),
        Probe("in many rows", script(wanted, _DRAWS, varies), script(given, _DRAWS, varies)),
    ]
    return prober.disagreement(probes, lambda seen: bool(rows_seen(seen[:2])))


def probe_expression(doubt: Doubt, gold: Schema, prober: Prober) -> str | None:
    first, dialect = doubt.gold[0], gold.dialect
    texts = [each.text(doubt.attribute) for each in (*doubt.gold, *doubt.pred)]
    columns = _columns_in(texts, first, gold)
    stored = [_column_of(first, gold)] if first.kind == "column" else []
    listed = ", ".join(dialect.quote(column.name) for column in columns)
    source = f"{_SCRATCH} {dialect.quote(first.parent.rpartition('.')[2])}"
    others = _other_checks(doubt, gold, columns)

    def script(side: Sequence[CatalogObject], row: Sequence[str]) -> list[str]:
        shown = _shown(doubt, [*(each.text(doubt.attribute) for each in side), *others])
        steps = [dialect.begin, f"INSERT INTO {_SCRATCH} ({listed}) VALUES ({', '.join(row)})"]
        if stored:  # which rounds it to the column's type
            name = dialect.quote(first.name)
            steps.append(f"UPDATE {_SCRATCH} SET {name} = {shown}")
            shown = name
        return [*steps, f"SELECT {shown} FROM {source}"]

    def probes_of(rows: Sequence[Sequence[str]]) -> list[Probe]:
        return [
            Probe(_label(columns, row), script(doubt.gold, row), script(doubt.pred, row))
            for row in rows
        ]

    start = [_scratch_table(gold, first.parent, columns + stored), *_settings(texts)]
    pools = [_pool(column, texts, gold) for column in columns]
    rows = combinations(pools, _MOST_ROWS)
    if len(columns) > 1:
        seen = prober.on_gold(start + probes_of(rows))[len(start) :]
        rows = list(dict.fromkeys([*_variants(rows, seen, pools), *rows]))
    return prober.disagreement(
        start + probes_of(rows), lambda seen: len(set(map(str, rows_seen(seen[len(start) :])))) > 1
    )


def _sequences_in(column: CatalogObject) -> set[str]:
    names = _SEQUENCE.findall(column.text("default").lower())
    return {name.rpartition(".")[2].strip('"') for name in names}


def _shown(doubt: Doubt, texts: Sequence[str]) -> str:
    if doubt.attribute in ("keys", "expression"):
        return texts[0]
    condition = " AND ".join(f"({text})" for text in texts)
    if doubt.gold[0].kind == "check":  # which lets NULL pass
        return f"CASE WHEN NOT ({condition}) THEN 'refused' ELSE 'accepted' END"
    return f"CASE WHEN {condition} THEN 'included' ELSE 'left out' END"


def _variants(
    rows: Sequence[tuple[str, ...]], seen: Sequence[Seen], pools: Sequence[Sequence[str]]
) -> list[tuple[str, ...]]:
    """Rows of each outcome with one cell changed, since one column can hide another's edge."""
    by_outcome: dict[str, list[tuple[str, ...]]] = {}
    for row, each in zip(rows, seen, strict=False):
        if isinstance(each, list):
            by_outcome.setdefault(str(rows_seen([each])), []).append(row)
    groups = [sorted(group, key=lambda row: NULL in row) for group in by_outcome.values()]
    groups = sorted(groups, key=len)[:3]
    bases = [group[n] for n in range(3) for group in groups if n < len(group)]
    return [
        (*base[:n], value, *base[n + 1 :])
        for base in bases
        for n, pool in enumerate(pools)
        for value in pool
    ][:_MOST_VARIANTS]


def _column_of(each: CatalogObject, gold: Schema) -> TableColumn:
    table = gold.relation(each.parent)
    found = (column for column in table.columns if column.name == each.name) if table else iter(())
    return next(found, TableColumn("value", each.text("type")))


def _columns_in(texts: Sequence[str], each: CatalogObject, gold: Schema) -> list[TableColumn]:
    if table := gold.relation(each.parent):
        words = words_in(" ".join(texts))
        others = [c for c in table.columns if each.kind != "column" or c.name != each.name]
        named = [column for column in others if words_in(column.name) <= words]
        return [
            TableColumn(c.name, c.type, c.nullable and c.name not in table.primary_key)
            for c in named or others[:1]
        ]
    domains = (other for other in gold.members(gold.family(each)) if other.kind == "type")
    return [TableColumn("value", next(domains, each).text("type"))]


def _other_checks(doubt: Doubt, gold: Schema, columns: Sequence[TableColumn]) -> list[str]:
    """Those that both sides have on the same columns. What they refuse makes no difference."""
    first = doubt.gold[0]
    checks = gold.nameless.get(("check", gold.family(first)), []) if first.kind == "check" else []
    return [
        each.text("condition")
        for each in checks
        if each not in doubt.gold
        and not each.get("disabled")
        and set(_columns_in([each.text("condition")], each, gold)) <= set(columns)
    ]


def _pool(column: TableColumn, texts: Sequence[str], gold: Schema) -> list[str]:
    constants = gold.constants([*texts, *gold.labels(column.type)])
    words = words_in(" ".join(texts))
    values = sorted(words & {"current_user", "session_user"})
    values += constants.values(type_in_use(column, texts))
    values += constants.values(column.type)
    values += _OF_EACH_TYPE * ("typeof" in words)
    return [*dict.fromkeys(values), *[NULL] * column.nullable]


def _settings(texts: Sequence[str]) -> list[Probe]:
    """A policy often reads a setting that the application makes. Each gets its own value."""
    names = sorted(set(_SETTING.findall(" ".join(texts))))
    return [
        Probe("", [f"SELECT set_config({name}, '{value}', false)"])
        for value, name in zip((1, 2, 3, 7, 10, 25), names, strict=False)
    ]


def _scratch_table(gold: Schema, table: str, columns: Sequence[TableColumn]) -> Probe:
    lines = []
    for column in columns:
        collation = gold.column(table, column.name).text("collation")
        collate = f" COLLATE {collation}" if collation else ""
        lines.append(f"{gold.dialect.quote(column.name)} {column.type}{collate}")
    return Probe("", [f"{gold.dialect.create_scratch_table} {_SCRATCH} ({', '.join(lines)})"])


def _label(columns: Sequence[TableColumn], row: Sequence[str]) -> str:
    return "for " + brief(", ".join(f"{c.name} = {v}" for c, v in zip(columns, row, strict=True)))
