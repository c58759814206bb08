"""Judges sequences and counters whose next values differ.

Adding the same rows can use up more or fewer values, as an upsert does. So a next value must be
the gold's only if one side sets it. Otherwise it must be as safe as the gold's.
"""

from collections.abc import Sequence
from decimal import Decimal

from dialects.objects import NEXT_VALUE, CatalogObject
from dialects.tokens import pieces
from sandbox.grading.schema.probing import Probe, Prober, rows_seen
from sandbox.grading.schema.schema import Schema, words_in


def is_as_good(
    pair: tuple[CatalogObject, CatalogObject],
    scripts: tuple[Sequence[str], Sequence[str]],
    before: Schema,
    gold: Schema,
    prober: Prober,
) -> bool:
    """`pair` and `scripts` are the gold's and the answer's."""
    wanted, given = pair
    if not (wanted.get(NEXT_VALUE) and given.get(NEXT_VALUE)):
        return False
    if any(_may_set(sql, wanted, gold) for sql in scripts[0]):
        return False
    step = Decimal(wanted.text("increment") or 1)
    sign = 1 if step > 0 else -1
    golds, preds = (sign * Decimal(each.text(NEXT_VALUE)) for each in pair)
    old = before.named.get(gold.key(wanted))
    if old and preds < sign * Decimal(old.text(NEXT_VALUE) or 0):
        return False
    is_set = any(_may_set(sql, given, gold) for sql in scripts[1])
    if not is_set and preds > golds:
        return True
    used = _furthest_used(wanted, "MAX" if step > 0 else "MIN", gold, prober)
    if used is None:
        return False
    return (
        preds == sign * used + abs(step) if is_set else preds > sign * used or golds <= sign * used
    )


def _may_set(sql: str, counter: CatalogObject, schema: Schema) -> bool:
    """Only a statement that adds rows moves a counter without naming it or a value for it."""
    parts = list(pieces(sql, schema.dialect.syntax))
    for piece, following in zip(parts, [*parts[1:], None], strict=True):
        takes_value = following and (following.kind == "number" or following.value == "=")
        if piece.word == "auto_increment" and takes_value:
            return True
    words = words_in(sql)
    if words & {"setval", "restart", "reseed", "sqlite_sequence", "truncate"}:
        return True
    adds_rows = bool(words & {"insert", "merge"})
    if "create" in words and "start" in words:
        return True
    return not adds_rows and bool(counter.name) and words_in(counter.name) <= words


def _furthest_used(
    counter: CatalogObject, aggregate: str, gold: Schema, prober: Prober
) -> Decimal | None:
    """In the columns that it fills."""
    name = words_in(counter.name.rpartition(".")[2])
    columns = [counter.items("column")] if counter.get("column") else []
    for each in gold.named.values() if name else ():
        if each.kind == "column" and name <= words_in(each.text("default")):
            columns.append((each.parent, each.name))
    looks = [
        Probe("", [f"SELECT {aggregate}({gold.dialect.quote(column)}) FROM {table.reference}"])
        for parent, column in columns
        if (table := gold.relation(parent))
    ]
    rows = rows_seen(prober.on_gold(looks)) if looks else []
    values = [Decimal(row[0] or 0) for row in rows if isinstance(row[0] or 0, int | Decimal)]
    return (max if aggregate == "MAX" else min)(values, default=None)
