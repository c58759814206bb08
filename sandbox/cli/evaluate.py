"""`sqlsandbox eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from sandbox.cli import task_files
from sandbox.cli.common import (
    BadInput,
    Data,
    DialectFlag,
    Ray,
    RuntimeFlag,
    Workers,
    dialect_name,
    load_settings,
    option,
)
from sandbox.cli.task_files import DbId, IgnoreUnknown, Out, Privileged, Solutions, Tasks, Timeout
from sandbox.grading.task import Profile, describe

Html = Annotated[Path | None, option("--html", "Write the report as one self-contained file.")]


def evaluate(
    tasks: Tasks,
    pred: Annotated[
        list[Path] | None,
        option("--pred", "The predictions, or `gold`. Repeat it for several answers a task."),
    ] = None,
    data: Data = None,
    dialect: DialectFlag = None,
    profile: Annotated[Profile | None, option("--profile", "By default, the format's own.")] = None,
    out: Out = None,
    html: Html = None,
    solutions: Solutions = None,
    difficulty: Annotated[Path | None, option("--difficulty", "For a BIRD gold file.")] = None,
    platinum: Annotated[
        Path | None, option("--platinum", "Corrected golds, which also pass.")
    ] = None,
    gold_dialect: Annotated[
        str | None,
        option(
            "--gold-dialect", "Run the gold on this engine.", parser=dialect_name, metavar="NAME"
        ),
    ] = None,
    db_id: DbId = None,
    sample: Annotated[
        int | None, option("--sample", "Grade this many tasks, in proportion.")
    ] = None,
    seed: Annotated[int, option("--seed", "Which sample.")] = 0,
    timeout_s: Timeout = None,
    strict: Annotated[bool, option("--strict", "Also run test cases under `strict`.")] = False,
    r_ves: Annotated[bool, option("--r-ves", "Also time right answers, one at a time.")] = False,
    privileged: Privileged = False,
    ignore_unknown: IgnoreUnknown = False,
    name: Annotated[str | None, option("--name", "What to call the run.")] = None,
    runtime: RuntimeFlag = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Grade a model's answers to a benchmark, and store the run. It needs no server."""
    from sandbox.cli.grading import grade_and_report
    from sandbox.files.records import InputFile
    from sandbox.runs.store import Store
    from sandbox.task_sets import predictions

    settings = load_settings(data=data, runtime=runtime, workers=workers, ray=ray)
    options = _options(
        profile=profile,
        gold_dialect=gold_dialect,
        timeout_s=timeout_s,
        privileged=privileged,
        r_ves=r_ves,
        strict=strict,
        sample=sample,
        seed=seed,
    )
    supplements = {"solutions": solutions, "difficulty": difficulty, "platinum": platinum}
    task_files.check_outputs([out, html], [tasks, *(pred or ()), *supplements.values()])
    opened = task_files.open_tasks(
        tasks, dialect=dialect, db_id=db_id, ignore_unknown=ignore_unknown, **supplements
    )
    with opened as task_set, Store(settings) as store:
        if pred == [Path("gold")]:
            predictions.answer_with_gold(task_set)
        elif pred:
            predictions.answer_from_files(task_set, list(map(InputFile.at, pred)), ignore_unknown)
        else:
            predictions.answer_from_tasks(task_set)
        stored = store.task_sets.save(task_set)
        if sample:
            task_set.keep_sample(sample, seed)
        title = name or (pred or [tasks])[0].stem
        run = store.runs.create(title, stored.id, task_set, options, settings.data)
        task_files.introduce(task_set, run.profiles)
        raise typer.Exit(grade_and_report(settings, store, run, out, html))


def _options(**given: Any) -> Any:
    from sandbox.runs.options import RunOptions

    try:
        return RunOptions(**given)
    except ValidationError as error:
        raise BadInput(describe(error)) from None
