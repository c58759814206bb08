"""What changed between two runs."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Subquery, and_, case, func, select

from sandbox.runs.statistics import sign_test
from sandbox.runs.store import Run, Store
from sandbox.runs.store.runs import NOT_GRADED
from sandbox.runs.store.schema import answers, tasks
from sandbox.runs.store.verdicts import WITH_TASKS


@dataclass(frozen=True)
class Side:
    position: int
    score: float
    """The share of the task's answers that passed."""
    reason: str | None
    """Why one of them did not."""


@dataclass(frozen=True)
class Flip:
    id: str
    db_id: str
    question: str | None
    before: Side
    after: Side


@dataclass
class RunDiff:
    """Over the tasks that both runs graded. The lists hold the first flips, in task order."""

    compared: int
    before_percent: float
    after_percent: float
    fixed_count: int
    broken_count: int
    p_value: float
    """How likely so uneven a split of the flips is by chance."""
    fixed: list[Flip]
    broken: list[Flip]


def diff_runs(store: Store, before: Run, after: Run, limit: int = 1000) -> RunDiff:
    """Tasks are matched by identity, so the runs may be of different files, samples or dialects."""
    old, new = _by_task(before), _by_task(after)
    same = and_(*(old.c[name] == new.c[name] for name in ("identity", "occurrence", "db_id")))
    sides = (side.c[name] for side in (old, new) for name in ("position", "score", "reason"))
    query = select(new.c.key, new.c.db_id, new.c.question, *sides).join_from(old, new, same)
    compared, old_sum, new_sum = 0, 0.0, 0.0
    counts = {True: 0, False: 0}
    flips: dict[bool, list[Flip]] = {True: [], False: []}
    with store.engine.connect() as connection:
        rows = connection.execution_options(yield_per=1000).execute(query.order_by(new.c.position))
        for key, db_id, question, *rest in rows:
            was, now = _side(*rest[:3]), _side(*rest[3:])
            compared, old_sum, new_sum = compared + 1, old_sum + was.score, new_sum + now.score
            if now.score != was.score:
                better = now.score > was.score
                counts[better] += 1
                if counts[better] <= limit:
                    flips[better].append(Flip(key, db_id, question, was, now))
    return RunDiff(
        compared=compared,
        before_percent=100 * old_sum / max(compared, 1),
        after_percent=100 * new_sum / max(compared, 1),
        fixed_count=counts[True],
        broken_count=counts[False],
        p_value=sign_test(counts[True], counts[False]),
        fixed=flips[True],
        broken=flips[False],
    )


def _side(position: int, score: Any, reason: str | None) -> Side:
    return Side(position, float(score), reason)


def _by_task(run: Run) -> Subquery:
    labels = tasks.c["position", "identity", "occurrence", "key", "db_id", "question"]
    return (
        select(
            *labels,
            func.avg(case((answers.c.status == "passed", 1.0), else_=0.0)).label("score"),
            func.min(answers.c.reason).label("reason"),
        )
        .select_from(WITH_TASKS)
        .where(answers.c.run_id == run.id, answers.c.status.not_in(NOT_GRADED))
        .group_by(*labels)
        .subquery()
    )
