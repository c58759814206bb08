"""One search: what to try and in which order, and how a counterexample is made small."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from random import Random
from typing import NamedTuple

from dialects.analysis import Variation
from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import NOTHING
from dialects.values import json_rows
from sandbox.copies.cache import bytes_of
from sandbox.copies.database import Database
from sandbox.grading.task import Options, Task
from sandbox.grading.verdict import InstanceTable, Refutation
from sandbox.refutation import Skipped, edits
from sandbox.refutation.additions import additions
from sandbox.refutation.building import Builder, Subject
from sandbox.refutation.deadline import Deadline
from sandbox.refutation.loading import Loader, emptying, triggers_on, with_descendants
from sandbox.refutation.rules import Instance, Rules
from sandbox.refutation.seeds import Seeds, collect
from sandbox.refutation.source import Source
from sandbox.refutation.statements import Side
from sandbox.refutation.tables import hashable, key_getter
from sandbox.refutation.trial import Pair, Seen, Trial, Watched

_LARGEST_BATCH = 64
_GIVE_UP_AFTER = 100
"""If the engine takes none of so many instances."""


class _Draw(NamedTuple):
    instance: Instance
    load: list[str]
    gold: Seen | None = None


class Search:
    """Instances are numbered. Odd ones follow from the gold alone, and serve all its answers."""

    def __init__(
        self, task: Task, database: Database, sides: tuple[Side, Side], deadline: Deadline
    ) -> None:
        """Reads all that it needs of the task's database. Raises `Skipped`."""
        self.tried = 0
        self.refuted_by: int | None = None
        self._counterexample: Instance | None = None
        self._task, self._database, self._sides, self._deadline = task, database, sides, deadline
        catalog = None if database.setup.sql else database.catalog
        with database.connect(remember=False) as copy:
            catalog = catalog or copy.connection.catalog()
            source = self._source = Source(database, catalog, copy.connection, deadline)
            subjects = [Subject(side, *source.reached_by(side)) for side in sides]
            used = subjects[0].tables | subjects[1].tables
            if not used:
                raise Skipped("neither side reads a table")
            rules = self._rules = Rules(source, used, [j for side in sides for j in side.joins()])
            seeds = [self._seeds(subject) for subject in subjects]
        self._emptied = with_descendants(rules, source)
        self._watched = self._to_watch(used) if sides[0].writes else Watched()
        self._loader = Loader(rules, source)
        self._builders = Builder(rules, subjects, seeds), Builder(rules, subjects[:1], seeds[:1])
        self._key = sides[0].statements, task.seed, rules.signature, tuple(self._watched.queries)
        self._kept: dict[int, _Draw | None] = database.recall(self._key) or {}

    def run(self, options: Options, first: Sequence[int]) -> Refutation:
        """`first` are the numbers to start with. They change no status."""
        budget = self._task.refute_instances or self._database.dialect.instances_a_search
        numbers = dict.fromkeys([*(n for n in first if n <= budget), *range(1, budget + 1)])
        with self._trial(options) as trial:
            for number, instance, pair in self._differences(trial, iter(numbers)):
                if self._rules.hold(instance) and trial.proves(instance, pair):
                    smallest, seen = self._smallest(trial, number, instance, pair)
                    if shown := self._shown(trial, smallest, seen):
                        self.refuted_by, self._counterexample = number, smallest
                        return shown
        if trial.obstacle:
            raise Skipped(trial.obstacle)
        return Refutation("survived", self.tried)

    def additions(self) -> list[list[str]]:
        """Scripts that may add rows like the counterexample's to the task's database."""
        if self._counterexample is None:
            return []
        with self._database.connect(remember=False) as copy:
            source = Source(self._database, self._source.catalog, copy.connection, self._deadline)
            return additions(self._counterexample, self._rules, source)

    @contextmanager
    def _trial(self, options: Options) -> Iterator[Trial]:
        statements = emptying(self._emptied, self._source)
        with self._database.connect(statements, remember=False) as copy:
            connection, deadline = copy.connection, self._deadline
            for sql in statements:
                connection.run(sql, NOTHING, Mode.STATEMENT, deadline.seconds_left())
            rules, loader = self._rules, self._loader
            yield Trial(self._sides, options, self._watched, rules, loader, connection, deadline)
        self._remember_draws()

    def _differences(
        self, trial: Trial, numbers: Iterator[int]
    ) -> Iterator[tuple[int, Instance, Pair]]:
        seen: set[tuple[str, ...]] = set()
        count, loaded, gold_ran = 2, False, False
        while batch := list(islice(numbers, count)):
            count, before, draws = min(2 * count, _LARGEST_BATCH), self.tried, {}
            for number in batch:
                if (draw := self._draw(number)) and (text := tuple(draw.load)) not in seen:
                    seen.add(text)
                    draws[number] = draw
            pairs = trial.run([d.load for d in draws.values()], [d.gold for d in draws.values()])
            for (number, draw), pair in zip(draws.items(), pairs, strict=True):
                loaded, gold_ran = loaded or pair.loaded, gold_ran or pair.gold is not None
                if number in self._kept:
                    self._kept[number] = draw._replace(gold=pair.gold)
                if trial.differ(pair):
                    self.tried = before + batch.index(number) + 1
                    yield number, draw.instance, pair
            self.tried = before + len(batch)
            if not loaded and self.tried >= _GIVE_UP_AFTER:
                break
        if not gold_ran:
            raise Skipped(
                "the gold fails on each instance" if loaded else "no instance could be built"
            )

    def _draw(self, number: int) -> _Draw | None:
        if number in self._kept:
            return self._kept[number]
        instance = self._builders[number % 2].build(Random(f"{self._task.seed or 0} {number}"))
        draw = _Draw(instance, self._loader.statements(instance)) if instance else None
        if number % 2:
            self._kept[number] = draw
        return draw

    def _remember_draws(self) -> None:
        """They are checked for size only now, since the gold's results are a part of it."""
        draws = [draw for draw in self._kept.values() if draw]
        size = sum(1024 + 4 * sum(map(len, draw.load)) for draw in draws)
        size += bytes_of([row for draw in draws for _, rows in draw.gold or () for row in rows])
        self._database.remember(self._key, self._kept, size)

    def _smallest(
        self, trial: Trial, number: int, instance: Instance, pair: Pair
    ) -> tuple[Instance, Pair]:
        """What it was shrunk to for another answer, if that serves. Shrinking is slow."""
        key = "shrunk", self._key, number
        if known := self._database.recall(key):
            [found] = trial.run([self._loader.statements(known)])
            if trial.differ(found) and trial.proves(known, found):
                return known, found
        instance, pair = self._shrunk(trial, instance, pair)
        size = bytes_of([row for rows in instance.values() for row in rows])
        self._database.remember(key, instance, size)
        return instance, pair

    def _shrunk(self, trial: Trial, instance: Instance, pair: Pair) -> tuple[Instance, Pair]:
        """A gold that gives something goes on doing so, as that shows more."""
        may_be_blank = bool(pair.gold and trial.is_blank(pair.gold))
        while True:
            for smaller, found in self._tried(trial, self._smaller(instance)):
                shows_less = not may_be_blank and found.gold and trial.is_blank(found.gold)
                if not shows_less and trial.differ(found) and trial.proves(smaller, found):
                    instance, pair = smaller, found
                    break
            else:
                return instance, pair

    def _tried(
        self, trial: Trial, instances: Iterator[Instance]
    ) -> Iterator[tuple[Instance, Pair]]:
        while batch := list(islice(instances, 4)):
            pairs = trial.run([self._loader.statements(each) for each in batch])
            yield from zip(batch, pairs, strict=True)

    def _smaller(self, instance: Instance) -> Iterator[Instance]:
        """Those that have lost most come first."""
        rules = self._rules
        places = [(name, n) for name, rows in instance.items() for n in range(len(rows))]
        dropped = sorted(
            (edits.without(instance, *place, rules) for place in places), key=edits.size
        )
        yield from filter(edits.size, dropped)
        for name, n in places:
            heirs = [row for m, row in enumerate(instance[name]) if m != n][:2]
            yield from filter(None, (edits.merged(instance, name, n, h, rules) for h in heirs))

    def _shown(self, trial: Trial, instance: Instance, pair: Pair) -> Refutation | None:
        """None if the engine holds other rows than were loaded, as after a failed rollback."""
        dialect, tables = self._database.dialect, self._rules.tables
        instance = self._loader.in_order(instance)
        queries = [self._source.selecting(table.table) for table in tables.values()]
        stored = trial.read_back(instance, queries)
        if stored is None or list(map(len, stored)) != list(map(len, instance.values())):
            return None
        shown = {}
        for (name, table), rows in zip(tables.items(), stored, strict=True):
            if any(link.target == name for link in self._rules.parents[name]) and table.primary_key:
                key_of = key_getter(table.primary_key)
                place = {key_of(row): n for n, row in enumerate(instance[name])}
                rows.sort(key=lambda row: place.get(key_of(hashable([row], dialect)[0]), 0))
            if rows:
                shown[name] = InstanceTable(table.names, json_rows(rows, dialect.float_names))
        gold, pred, _ = pair
        assert gold is not None and pred is not None
        at = (trial.first_difference(gold, pred) if isinstance(pred, list) else 0) or 0
        return Refutation(
            "refuted",
            self.tried,
            tables=shown,
            gold_result=json_rows(gold[at][1], dialect.float_names),
            pred_result=json_rows(pred[at][1], dialect.float_names)
            if isinstance(pred, list)
            else None,
            pred_error=pred.message if isinstance(pred, SqlError) else None,
            table=self._watched.tables[at] if self._watched.tables else None,
            sql="".join(f"{sql};\n" for sql in self._loader.statements(instance)),
        )

    def _seeds(self, subject: Subject) -> Seeds:
        return self._source.remembered(
            ("seeds", subject.side.statements, self._rules.signature),
            lambda: collect(subject.side, subject.tables, self._rules, self._source),
            Seeds.rows,
        )

    def _to_watch(self, used: Iterable[str]) -> Watched:
        """Without the columns that a sequence, the clock or chance may fill."""
        if triggers_on(self._emptied, self._source):
            raise Skipped("the writes may fire a trigger")
        volatility, quote = self._database.volatility, self._database.dialect.quote
        inserts, has_counters = any(side.inserts for side in self._sides), False
        names = sorted(used)
        queries = []
        for table in map(self._rules.tables.__getitem__, names):
            columns = []
            for name, column in zip(table.names, table.described, strict=True):
                default = column.text("default") if inserts else ""
                varies = default and volatility.of([f"SELECT {default}"]) != Variation.NONE
                counts = inserts and (column.get("identity") or "nextval" in default.lower())
                has_counters |= bool(counts)
                if not (varies or counts or column.get("value on update")):
                    columns.append(quote(name))
            queries.append(f"SELECT {', '.join(columns) or 1} FROM {table.reference}")
        return Watched(names, queries, has_counters)
