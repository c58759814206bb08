"""Compares two schemas, object by object. What is only spelt differently is left in doubt."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

from dialects.objects import (
    FOR_A_FOREIGN_KEY,
    HIDES_A_BUILT_IN,
    NEXT_VALUE,
    SQL_ATTRIBUTES,
    CatalogObject,
)
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.schema import signatures
from sandbox.grading.schema.findings import Doubt, extra, missing, unlike
from sandbox.grading.schema.schema import NAMELESS, VIEWS, Meaning, Schema, without_sizes

Found = Iterator[Judgement | Doubt]

_MAY_BE_ADDED = frozenset(
    {"table", "virtual table", *VIEWS, "routine", "sequence", "type", "schema", "extension"}
    | {"collation"}
)
_FIRST = ("schema", "extension", "table", "virtual table", *VIEWS, "column")
_SHOWN_BY_USE = (("sequence", NEXT_VALUE), ("routine", "strict"), ("materialized view", "rows"))
_SHOWN_BY_FIRING = frozenset({"body", "events", "place in the firing order"})


class Naming(NamedTuple):
    """When the names of indexes, constraints and triggers count."""

    always: bool
    if_renamed: bool


class Comparison:
    """What the gold changes must be changed alike, and what it leaves must not be harmed."""

    def __init__(self, before: Schema, gold: Schema, pred: Schema, naming: Naming) -> None:
        self._before, self._gold, self._pred = before, gold, pred
        self._naming = naming

    def __iter__(self) -> Found:
        yield from self._named()
        for key, table in self._gold.tables.items():
            other = self._pred.tables.get(key, table)
            wanted, given = (", ".join(c.name for c in each.columns) for each in (table, other))
            if self._gold.fold(wanted) != self._gold.fold(given):
                yield unlike(CatalogObject("table", table.name), "column order", wanted, given)
        groups = {*self._gold.nameless, *self._pred.nameless}
        for kind, family in sorted(groups, key=lambda key: (NAMELESS.index(key[0]), key[1])):
            if self._gold.members(family):
                yield from self._nameless(kind, family)

    def _named(self) -> Found:
        gold, pred, before = self._gold.named, self._pred.named, self._before.named
        for key in sorted({*gold, *pred}, key=lambda key: ((*_FIRST, key[0]).index(key[0]), key)):
            if key not in pred:
                is_means = key not in before and self._serves_a_trigger(gold[key])
                if self._naming.always or not is_means:
                    yield missing(gold[key], is_new=key not in before)
            elif key not in gold:
                if key in before or not self._may_add(pred[key]):
                    yield extra(pred[key], is_new=key not in before)
            elif gold[key] != pred[key]:
                yield from self._pair(gold[key], pred[key], before.get(key))

    def _may_add(self, each: CatalogObject) -> bool:
        if each.get(HIDES_A_BUILT_IN) or self._takes_calls(each):
            return False
        if each.kind in _MAY_BE_ADDED:
            parents = (
                name.removeprefix("public.").strip('"') for name in each.items("parent tables")
            )
            return not any(map(self._gold.relation, parents))  # which would show its rows
        is_remark = [name for name, _ in each.attributes] == ["comment"]
        return is_remark or (bool(each.parent) and not self._gold.members(self._pred.family(each)))

    def _takes_calls(self, added: CatalogObject) -> bool:
        """An overload gets the calls that suit its types better, or makes them ambiguous."""
        namesakes = self._gold.members(self._pred.family(added))
        return any(signatures.compete(each, added, self._gold.dialect.syntax) for each in namesakes)

    def _serves_a_trigger(self, each: CatalogObject) -> bool:
        """Such a function is judged with its trigger."""
        return each.get("result") == "trigger" and each.name in self._trigger_functions

    @cached_property
    def _trigger_functions(self) -> set[str]:
        return {each.text("function") for each in self._gold.catalog.objects}

    def _pair(self, gold: CatalogObject, pred: CatalogObject, old: CatalogObject | None) -> Found:
        """Two descriptions of one object."""
        differing = _differing(self._gold.meaning(gold), self._pred.meaning(pred))
        if "comment" in differing and not (gold.get("comment") or (old and old.get("comment"))):
            differing.remove("comment")
        if self._serves_a_trigger(gold) and "body" in differing:
            differing.remove("body")
        if gold.details != pred.details and self._is_settled(self._gold.family(gold)):
            details = _differing(dict(gold.details), dict(pred.details))
            # A start that is still to come may be just one way to set the next value.
            is_means = gold.get("start") == gold.get(NEXT_VALUE) and self._is_renumbered(gold)
            ignored = ("function", "language", *["start"] * is_means)
            differing += [name for name in details if name not in ignored]
        if gold.kind == "routine":
            if "result" in differing and signatures.give_the_same_set(gold, pred):
                differing.remove("result")
            if signatures.swap_results(gold, pred):
                names = (", ".join(signatures.result_names(each)) for each in (gold, pred))
                yield unlike(gold, "results", *names)
            differing += [
                name for name in _routines_details(gold, pred, old) if name not in differing
            ]
        doubted = [name for name in differing if self._may_behave_alike(gold, pred, name)]
        for name in differing:
            if name not in doubted:
                was_so = old is not None and old.get(name) == gold.get(name)
                yield unlike(gold, name, gold.text(name), pred.text(name), was_so=was_so)
        if gold.kind in ("routine", *VIEWS) and doubted:
            main = "body" if gold.kind == "routine" else "query"
            doubted = ["rows"] if doubted == ["rows"] else [main]
        yield from (Doubt(name, [gold], [pred]) for name in doubted)
        if self._gold.fold(gold.name) != self._gold.fold(pred.name) and self._name_counts(gold):
            yield unlike(gold, "name", gold.name, pred.name)

    def _is_renumbered(self, counter: CatalogObject) -> bool:
        """Whether the gold turns its column from a serial into an identity, or back."""
        if not (place := counter.items("column")):
            return False
        return self._before.column(*place).details != self._gold.column(*place).details

    def _may_behave_alike(self, gold: CatalogObject, pred: CatalogObject, name: str) -> bool:
        if gold.kind == "routine" and name in ("arguments", "result"):
            return without_sizes(gold.text(name)) == without_sizes(pred.text(name))
        if gold.kind in VIEWS and name == "columns":
            # The engine names a column that has no name after its expression's text.
            golds, preds = ([self._gold.fold(n) for n in o.items(name)] for o in (gold, pred))
            pairs = zip(golds, preds, strict=False)
            return len(golds) == len(preds) and all(a == b or "(" in a for a, b in pairs)
        if name == "keys":
            golds, preds = (
                [" ".join(key) * (len(key) == 1) for key in map(self._gold.spelling, o.items(name))]
                for o in (gold, pred)
            )
            return golds == preds
        if name in SQL_ATTRIBUTES:
            return bool(gold.get(name) and pred.get(name))
        return (gold.kind, name) in _SHOWN_BY_USE

    def _is_settled(self, family: str) -> bool:
        """Whether the gold leaves a table or routine doing just what it did. If it then changes a
        name or a detail, that change is the task."""

        def meanings(schema: Schema) -> list[str]:
            found = []
            for each in schema.members(family):
                meaning = schema.meaning(each.having({NEXT_VALUE: None}))
                name = each.name if each.kind == "column" else ""
                found.append(str((each.kind, name, sorted(meaning.items()))))
            return sorted(found)

        return meanings(self._before) == meanings(self._gold)

    def _name_counts(self, gold: CatalogObject) -> bool:
        if self._naming.always:
            return bool(gold.name)
        family = self._gold.family(gold)
        was_there = any(each.name == gold.name for each in self._before.members(family))
        return self._naming.if_renamed and not was_there and self._is_settled(family)

    def _nameless(self, kind: str, family: str) -> Found:
        schemas = self._gold, self._pred, self._before
        golds, preds, old = (list(each.nameless.get((kind, family), ())) for each in schemas)
        if golds == preds:
            return
        kept, earlier = list(map(self._effect, golds)), list(map(self._effect, old))
        named, names = {each.name: each for each in old}, {each.name for each in golds}
        is_renamed = any(map(self._name_counts, golds))
        pairs = _take_pairs(golds, preds, lambda a, b: self._effect(a) == self._effect(b))
        golds = list(filterfalse(self._has_given_way, golds))
        if kind in ("check", "trigger", "rule"):
            if golds and preds:
                yield from self._together(golds, preds)
                golds, preds = [], []
        else:
            pairs += _take_pairs(golds, preds, self._differ_in_spelling)
            pairs += _take_pairs(golds, preds, _are_about_the_same)
        for gold, pred in pairs:
            yield from self._pair(gold, pred, named.get(gold.name))
        for each in golds:
            effect = self._effect(each)
            yield missing(each, is_new=kept.count(effect) > earlier.count(effect))
        for each in preds:
            effect = self._effect(each)
            was_dropped = kept.count(effect) < earlier.count(effect)
            was_dropped = was_dropped or (is_renamed and each.name in named.keys() - names)
            if was_dropped or kind not in ("index", "statistics") or each.get("unique"):
                yield extra(each, is_new=not was_dropped)

    def _has_given_way(self, index: CatalogObject) -> bool:
        """MySQL's own index for a foreign key goes by itself when a longer one can do its work."""
        keys = index.items("keys")
        others = self._pred.nameless.get(("index", self._gold.family(index)), ())
        return bool(index.get(FOR_A_FOREIGN_KEY)) and any(
            each.items("keys")[: len(keys)] == keys and not each.get("invisible") for each in others
        )

    def _effect(self, each: CatalogObject) -> Meaning:
        return self._gold.meaning(each.having({"comment": None}))

    def _differ_in_spelling(self, gold: CatalogObject, pred: CatalogObject) -> bool:
        differing = _differing(self._effect(gold), self._effect(pred))
        return all(self._may_behave_alike(gold, pred, name) for name in differing)

    def _together(self, golds: list[CatalogObject], preds: list[CatalogObject]) -> Found:
        """Two checks can do the work of one, and so can two triggers."""
        is_check = golds[0].kind == "check"
        for name in sorted({name for each in (*golds, *preds) for name, _ in each.attributes}):
            if name in _SHOWN_BY_FIRING or name == "condition":
                continue
            wanted, given = ({each.text(name) for each in side} for side in (golds, preds))
            if wanted != given and (name != "comment" or not wanted - {""} <= given):
                yield unlike(golds[0], name, max(wanted), max(given))
        events, others = (
            [event for each in side for event in each.items("events")] for side in (golds, preds)
        )
        if set(events) != set(others):
            listed = (" or ".join(sorted(set(each))) for each in (events, others))
            yield unlike(golds[0], "events", *listed)
        elif not is_check and len(preds) > len(events):
            yield extra(preds[-1], is_new=True)
        names = {self._gold.fold(each.name) for each in preds}
        for each in golds:
            if self._name_counts(each) and self._gold.fold(each.name) not in names:
                yield unlike(each, "name", each.name, preds[0].name)
        yield Doubt("condition" if is_check else "body", golds, preds)


def _differing(gold: Meaning, pred: Meaning) -> list[str]:
    names = sorted({*gold, *pred}, key=lambda name: (name not in ("type", "keys"), name))
    return [name for name in names if gold.get(name) != pred.get(name)]


def _routines_details(
    gold: CatalogObject, pred: CatalogObject, old: CatalogObject | None
) -> Iterator[str]:
    """What is in question even where the gold does more than change a detail."""
    if any(gold.get(name) != pred.get(name) for name in ("argument names", "language")):
        yield "body"  # in which the same words may now mean something else
    for name in ("volatility", "deterministic"):
        is_promised = old and old.get(name) == gold.get(name) not in ("", "VOLATILE")
        if is_promised and pred.get(name) != gold.get(name):
            yield name


def _take_pairs(
    golds: list[CatalogObject],
    preds: list[CatalogObject],
    match: Callable[[CatalogObject, CatalogObject], bool],
) -> list[tuple[CatalogObject, CatalogObject]]:
    """Takes them out of both lists, namesakes first."""
    pairs = []
    for by_name in (True, False):
        for gold in list(golds):
            candidates: Sequence[CatalogObject]
            candidates = [p for p in preds if p.name == gold.name] if by_name else preds
            if pred := next((each for each in candidates if match(gold, each)), None):
                golds.remove(gold)
                preds.remove(pred)
                pairs.append((gold, pred))
    return pairs


def _are_about_the_same(gold: CatalogObject, pred: CatalogObject) -> bool:
    """They differ, but a message does best to set them side by side."""
    same_columns = any(gold.get(n) and gold.get(n) == pred.get(n) for n in ("keys", "columns"))
    return same_columns or gold.kind in ("primary key", "policy") or gold.name == pred.name != ""
