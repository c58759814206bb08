"""A training step through the reward function, and many episodes at once."""

import asyncio
import random
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

from bench import data
from bench.rig import Caller, Figure, Inputs, Json, against, serving, show, timed
from sqlsandbox_client import AsyncEpisode
from sqlsandbox_client.rewards.trl import execution_reward

_QUESTIONS, _REPLIES, _TURNS = 256, 16, 5
_REPLY = "<think>{}</think>\nHere is the query:\n```sql\n{}\n```"
_THOUGHT = "The question's tables must be joined, and then filtered. " * 30


def step(inputs: Inputs) -> Iterator[Figure]:
    with serving(data=inputs.shared / "databases") as (call, service):
        questions = _questions(inputs.shared, call)
        with mock.patch.dict("os.environ", SQLSANDBOX_URL=service.url):
            for alike in (True, False):
                groups = [_group(n, *each, alike=alike) for n, each in enumerate(questions)]
                ours, rewards = timed(partial(_through_the_reward, groups))
                theirs, plain = timed(partial(_plain_loop, inputs.shared, groups))
                agree = sum(a == b for a, b in zip(rewards, plain, strict=True))
                distinct = sum(len(set(answers)) for _, _, answers in groups)
                name = f"A training step of {len(rewards):,} replies ({distinct:,} distinct), to a plain sqlite3 loop"
                figure = against(name, ours, theirs, "at most 5x")
                yield figure._replace(measured=f"{figure.measured}; {agree:,} rewards agree")


def episodes(inputs: Inputs) -> Iterator[Figure]:
    with serving(data=inputs.shared / "databases") as (call, service):
        questions = _questions(inputs.shared, call)
        with mock.patch.dict("os.environ", SQLSANDBOX_URL=service.url):
            for writes in (False, True):
                seconds, (at_once, right) = timed(lambda w=writes: asyncio.run(_play(questions, w)))
                name = f"{_QUESTIONS} episodes of {_TURNS} turns{', each with a write' * writes}"
                measured = f"{show(seconds)}; {right} right answers earn 1"
                yield Figure(name, measured, f"{at_once} at once", f"{_QUESTIONS} at once")


def _questions(shared: Path, call: Caller) -> list[tuple[Json, list[str]]]:
    """mini_dev's tasks, over again until there are enough, each with four models' answers."""
    tasks, answers = {}, defaultdict(list)
    for item in data.mini_dev(shared, "sqlite", call):
        tasks[item["question_id"]] = {name: item[name] for name in ("db_id", "question", "SQL")}
        if "```" not in item["pred_sql"]:  # The plain loop could not read it.
            answers[item["question_id"]].append(item["pred_sql"])
    return [(tasks[key], answers[key]) for key in islice(cycle(tasks), _QUESTIONS)]


def _group(n: int, task: Json, answers: list[str], *, alike: bool) -> tuple[str, str, list[str]]:
    """Comments make every text new to the service, the gold's too."""
    drawn = random.Random(n).choices([*answers, task["SQL"]], k=_REPLIES)
    marked = [f"/* {n} {'' if alike else k} */ {sql}" for k, sql in enumerate(drawn)]
    return task["db_id"], f"/* gold {n} {alike} */ {task['SQL']}", marked


def _through_the_reward(groups: list[tuple[str, str, list[str]]]) -> list[float | None]:
    rows = [(db, gold, _REPLY.format(_THOUGHT, sql)) for db, gold, own in groups for sql in own]
    db_id, gold_sql, replies = map(list, zip(*rows, strict=True))
    return execution_reward(replies, replies, db_id=db_id, gold_sql=gold_sql, profile="bird")


def _plain_loop(shared: Path, groups: list[tuple[str, str, list[str]]]) -> list[float]:
    """One connection and one run of the gold a question, with no limits and no reply to read."""
    rewards = []
    for db_id, gold, answers in groups:
        file = shared / f"databases/sqlite/{db_id}/{db_id}.sqlite"
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
            expected = set(connection.execute(gold))
            for sql in answers:
                rewards.append(0.0)
                with suppress(sqlite3.Error):
                    rewards[-1] = float(set(connection.execute(sql)) == expected)
    return rewards


async def _play(questions: list[tuple[Json, list[str]]], writes: bool) -> tuple[int, int]:
    """No episode takes a turn until all have taken the one before."""
    together, under_way = asyncio.Barrier(len(questions)), []

    async def one(n: int, task: Json, answers: list[str]) -> float | None:
        tries = [f"/* {n} {writes} */ {sql}" for sql in islice(cycle(answers), _TURNS - 1)]
        tries[:writes] = [f"CREATE TABLE note AS SELECT {n} AS n"] * writes
        async with AsyncEpisode(max_turns=_TURNS, profile="bird") as episode:
            await episode.reset(task)
            for sql in tries:
                under_way.append(together.n_waiting + 1)
                await together.wait()
                await episode.step(f"<sql>{sql}</sql>")
            return (await episode.step(f"<answer>{task['SQL']}</answer>")).reward

    rewards = await asyncio.gather(*(one(n, *each) for n, each in enumerate(questions)))
    return max(under_way), rewards.count(1)
