"""R-VES, mini_dev's reward for a right answer that is also quick."""

import statistics
import time

from dialects.base import Mode
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.sides import Role
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.task import Task

_PAIRS = 100
_FEWEST_PAIRS = 3
_REWARDS = ((2, 1.25), (1, 1.0), (0.5, 0.75), (0.25, 0.5), (0, 0.25))


def reward_for(ratios: list[float]) -> dict[str, float]:
    mean, spread = statistics.fmean(ratios), statistics.pstdev(ratios)
    ratio = statistics.fmean([each for each in ratios if abs(each - mean) <= 3 * spread] or ratios)
    reward = next(reward for floor, reward in _REWARDS if ratio >= floor)
    return {"r_ves": reward, "time_ratio": ratio, "time_ratio_spread": spread}


def measure(task: Task, attempt: Attempt) -> dict[str, float]:
    """For two sides that only read. A slow pair is timed as often as the time limit allows."""

    def seconds(stage: Stage, role: Role) -> float:
        items = task.gold_sql if role == "gold" else task.pred_sql
        started = time.perf_counter()
        stage.run_script(items, role, max(task.gold_timeout, task.timeout_s))
        return time.perf_counter() - started

    def time_pairs(stage: Stage) -> list[float]:
        ratios: list[float] = []
        while len(ratios) < _PAIRS:
            pred, gold = seconds(stage, "pred"), seconds(stage, "gold")
            ratios.append(gold / pred)
            if len(ratios) >= _FEWEST_PAIRS and attempt.lender.seconds_left() < 3 * (pred + gold):
                attempt.warn("fewer_timings")
                break
        return ratios

    attempt.lender.renew_time()
    timings, expected = dict(attempt.timings_ms), [*task.gold_sql, *task.pred_sql]
    try:
        return reward_for(on_a_stage(attempt, Mode.CURSOR, expected, time_pairs, remember=False))
    except ScriptFailed:
        attempt.warn("not_timed")
        return {"r_ves": 0.0}
    finally:
        attempt.timings_ms.update(timings)
