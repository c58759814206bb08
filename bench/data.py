"""The shared task sets, as request bodies."""

import json
from pathlib import Path

from bench.rig import Caller, Json

MODELS = ("gpt-4", "gpt-35-turbo", "llama-3-8b", "mixtral-8x7b")
MARK = "\t----- bird -----\t"
DATABASES = ("superhero", "student_club", "toxicology")

_SLOW_S = 2


def answers_of(shared: Path, dialect: str, model: str) -> list[Json]:
    tasks = json.loads((shared / f"mini_dev/mini_dev_{dialect}.json").read_bytes())
    answers = json.loads((shared / f"mini_dev/predictions/{model}_{dialect}.json").read_bytes())
    return [
        {**task, "dialect": dialect, "profile": "bird", "pred_sql": answers[str(n)].split(MARK)[0]}
        for n, task in enumerate(tasks)
    ]


def lucky(shared: Path) -> list[Json]:
    """Answers that pass on SQLite, and are model-labelled as meaning something else."""
    tasks = {task["question_id"]: task for task in answers_of(shared, "sqlite", MODELS[0])}
    pairs = map(json.loads, (shared / "mini_dev/lucky_passes.jsonl").read_text().splitlines())
    differing = (pair for pair in pairs if pair["label"] == "differ")
    return [tasks[pair["question_id"]] | {"pred_sql": pair["pred_sql"]} for pair in differing]


def mini_dev(shared: Path, dialect: str, call: Caller) -> list[Json]:
    """Four models' answers, leaving out those that time out. Running them here warms the golds."""
    items = [item for model in MODELS for item in answers_of(shared, dialect, model)]
    # The leading space keeps the answers themselves new.
    trial = call.batch(
        [{**i, "pred_sql": f" {i['pred_sql']}", "timeout_s": _SLOW_S} for i in items]
    )
    return [item for item, v in zip(items, trial, strict=True) if "timeout" not in v["status"]]


def critic(shared: Path, dialect: str) -> list[Json]:
    def lines(name: str) -> list[Json]:
        return list(map(json.loads, (shared / "critic" / name).read_text().splitlines()))

    answers = {each["instance_id"]: each for each in lines(f"predictions/glm-4.7_{dialect}.jsonl")}
    tasks = [task for task in lines(f"{dialect}.jsonl") if task["instance_id"] in answers]
    return [{**task, **answers[task["instance_id"]]} for task in tasks]
