"""BIRD and mini_dev."""

import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import Row
from sandbox.benchmarks.base import Answered, Format, as_script, is_gold_line
from sandbox.benchmarks.entry import Entry
from sandbox.copies.database import Database
from sandbox.copies.outcome import Script, ScriptFailed
from sandbox.files.record import Record, id_key
from sandbox.grading.by_comparison import ComparingProfile
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.sets import compare_sets
from sandbox.grading.task import Options, Task
from sandbox.grading.verdict import Verdict

_MARK = "----- bird -----"
_PAIRS = 100
_FEWEST_PAIRS = 3
_REWARDS = ((2, 1.25), (1, 1.0), (0.5, 0.75), (0.25, 0.5), (0, 0.25))


class Bird(Format):
    name = "bird"
    precedence = 10
    title = "BIRD"
    profile = "bird"
    keyed_by_position = True
    size_of_numbered_set = 1534  # dev; mini_dev keeps dev's ids, in other places
    without_solutions = "its SQL fields are empty, as in BIRD's hidden test set"

    def recognises(self, record: Record) -> bool:
        described = record.has("question_id", "evidence", "difficulty")
        return record.has("SQL") and (is_gold_line(record) or described)

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        return {}

    def identity(self, entry: Entry) -> str:
        return identity_of_question(entry.id) if entry.has_own_id else super().identity(entry)

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        predictions = {
            str(entry.position): f"{as_script(answer.sql)}\t{_MARK}\t{entry.db_id}"
            for entry, answer in answered
        }
        yield "predictions.json", json.dumps(predictions, indent=4) + "\n"


def identity_of_question(question_id: object) -> str:
    """A question keeps its id in every part of BIRD, and in the platinum files."""
    return f"bird:{id_key(question_id)}"


def split_prediction(text: str) -> tuple[str, str | None]:
    """The SQL, and the db_id that follows BIRD's mark. Editors turn the tabs into spaces."""
    sql, mark, db_id = text.rpartition(_MARK)
    if not mark or len(db_id.split()) > 1:
        return text, None
    return sql.rstrip("\t "), db_id.strip() or None


class BirdProfile(ComparingProfile):
    """Execution accuracy, Soft-F1 and R-VES."""

    name = "bird"
    headline = "EX"

    def compare(self, gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
        if pred is gold:  # The evaluator fetches twice, and a NaN equals only its own object.
            pred = [tuple(c if c == c else float("nan") for c in row) for row in pred]
        found = compare_sets(gold, pred)
        found.metrics = {"ex": int(found.passed), "soft_f1": 0.0}
        with suppress(TypeError):
            found.metrics["soft_f1"] = soft_f1([*dict.fromkeys(gold)], [*dict.fromkeys(pred)])
        return found

    def as_options(self, task: Task) -> Options:
        return Options(duplicates=False, order=False)

    def check_gold(self, rows: Sequence[Row]) -> None:
        try:
            hash(tuple(rows))
        except TypeError:
            cause = "the benchmark's evaluator cannot compare its arrays or JSON"
            raise SqlError("not_comparable", cause) from None

    def add_metrics(self, verdict: Verdict, task: Task, database: Database) -> None:
        verdict.metrics = verdict.metrics or {"ex": 0.0, "soft_f1": 0.0}
        if task.r_ves:
            verdict.metrics |= _r_ves(task, database) if verdict.score else {"r_ves": 0.0}


def soft_f1(gold: Sequence[Row], pred: Sequence[Row]) -> float:
    """For rows without repeats, which are paired by position."""
    if not gold and not pred:
        return 1.0
    pairs = min(len(gold), len(pred))
    hits = strays = misses = 0
    for wanted, given in zip(gold, pred, strict=False):
        found = len(given) if given == wanted else sum(cell in wanted for cell in given)
        hits += found
        strays += len(given) - found
        misses += 0 if given == wanted else sum(cell not in given for cell in wanted)
    if not hits:
        return 0.0
    width = len(gold[0])
    precision = hits / (hits + strays + width * (len(pred) - pairs))
    recall = hits / (hits + misses + width * (len(gold) - pairs))
    return 2 * precision * recall / (precision + recall)


def reward_for(ratios: list[float]) -> dict[str, float]:
    mean, spread = statistics.fmean(ratios), statistics.pstdev(ratios)
    ratio = statistics.fmean([each for each in ratios if abs(each - mean) <= 3 * spread] or ratios)
    reward = next(reward for floor, reward in _REWARDS if ratio >= floor)
    return {"r_ves": reward, "time_ratio": ratio, "time_ratio_spread": spread}


def _r_ves(task: Task, database: Database) -> dict[str, float]:
    """For two sides that only read. A slow pair is timed as often as the time limit allows."""
    scripts = task.pred_script(Mode.CURSOR), task.gold_script(Mode.CURSOR)
    if database.for_gold is not database or any(_writes(database, each) for each in scripts):
        return {"r_ves": 0.0}
    notes, longest_s = database.notes, max(task.gold_timeout, task.timeout_s)
    timings, ratios = dict(notes.timings_ms), list[float]()
    try:
        with database.connect([*task.gold_sql, *task.pred_sql], remember=False) as copy:
            copy.stop_remembering()

            def seconds(script: Script) -> float:
                started = time.perf_counter()
                copy.run_script(script._replace(timeout_s=longest_s))
                return time.perf_counter() - started

            while len(ratios) < _PAIRS:
                pred, gold = map(seconds, scripts)
                ratios.append(gold / pred)
                if len(ratios) >= _FEWEST_PAIRS and database.seconds_left() < 3 * (pred + gold):
                    notes.warn("fewer_timings")
                    break
    except ScriptFailed:
        notes.warn("not_timed")
        return {"r_ves": 0.0}
    finally:
        notes.timings_ms.update(timings)
    return reward_for(ratios)


def _writes(database: Database, script: Script) -> bool:
    changes = database.run(script).changes
    return bool(changes and (changes.tables or changes.before != changes.after))


FORMAT, PROFILE = Bird(), BirdProfile()
