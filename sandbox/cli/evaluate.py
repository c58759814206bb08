"""`sqlsandbox eval`."""

import json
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
from sandbox.grading.task import describe

Html = Annotated[Path | None, option("--html", "Write the report as one self-contained file.")]
Junit = Annotated[Path | None, option("--junit", "Write the verdicts as JUnit XML.")]
AsJson = Annotated[bool, option("--json", "Print JSON, and nothing else, on standard output.")]
WithSolutions = Annotated[
    bool, option("--with-solutions", "Show private golds and tests, and local paths, in reports.")
]


def evaluate(
    tasks: Tasks,
    pred: Annotated[
        list[Path] | None,
        option("--pred", "The predictions, or `gold`. Repeat it for several answers a task."),
    ] = None,
    extract: Annotated[
        bool, option("--extract", "The answers are a model's raw replies; take their SQL.")
    ] = False,
    data: Data = None,
    dialect: DialectFlag = None,
    profile: Annotated[
        str | None,
        option("--profile", "A benchmark's name, or strict. By default, the format's own."),
    ] = None,
    out: Out = None,
    html: Html = None,
    junit: Junit = None,
    as_json: AsJson = False,
    with_solutions: WithSolutions = False,
    fail_under: Annotated[
        float | None, option("--fail-under", "Exit 3 if the score is lower.", metavar="PERCENT")
    ] = None,
    baseline: Annotated[
        str | None,
        option("--baseline", "Exit 3 if a task that passed there fails.", metavar="FILE_OR_RUN"),
    ] = None,
    compare: Annotated[
        list[str] | None,
        option("--option", "A comparison option. May repeat.", metavar="KEY=VALUE"),
    ] = None,
    keep_distinct: Annotated[
        bool, option("--keep-distinct", "Under `spider`, leave DISTINCT in the SQL.")
    ] = False,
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
    now: task_files.Now = None,
    timeout_s: Timeout = None,
    strict: Annotated[bool, option("--strict", "Also run test cases under `strict`.")] = False,
    r_ves: Annotated[bool, option("--r-ves", "Also time right answers, one at a time.")] = False,
    refute: Annotated[
        bool, option("--refute", "Look for a small database on which each pass is wrong.")
    ] = False,
    privileged: Privileged = False,
    ignore_unknown: IgnoreUnknown = False,
    name: Annotated[str | None, option("--name", "What to call the run.")] = None,
    runtime: RuntimeFlag = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Grade a model's answers to a benchmark, and store the run. It needs no server."""
    from sandbox.workers.spawning import prepare_ahead

    settings = load_settings(data=data, runtime=runtime, workers=workers, ray=ray)
    options = _options(
        profile=profile,
        gold_dialect=gold_dialect,
        now=now,
        timeout_s=timeout_s,
        options=dict(map(_setting, [*(compare or ()), *["keep_distinct=true"] * keep_distinct])),
        privileged=privileged,
        r_ves=r_ves,
        refute=refute,
        strict=strict,
        sample=sample,
        seed=seed,
    )
    supplements = {"solutions": solutions, "difficulty": difficulty, "platinum": platinum}
    inputs = [tasks, *(pred or ()), *supplements.values(), Path(baseline) if baseline else None]
    task_files.check_outputs([out, html, junit], inputs)
    opened = task_files.open_tasks(
        tasks,
        dialect=dialect,
        db_id=db_id,
        ignore_unknown=ignore_unknown,
        profile=profile,
        **supplements,
    )
    if not settings.ray:
        prepare_ahead(opened.dialects())
    # These load while the workers' parent does.
    from sandbox.cli.gate import Gate
    from sandbox.cli.grading import Outputs, grade_and_report
    from sandbox.files.records import InputFile
    from sandbox.runs.store import Store
    from sandbox.task_sets import predictions

    with opened as task_set, Store(settings) as store:
        if pred == [Path("gold")]:
            predictions.answer_with_gold(task_set)
        elif pred:
            predictions.answer_from_files(task_set, list(map(InputFile.at, pred)), ignore_unknown)
        else:
            predictions.answer_from_tasks(task_set)
        if extract and pred != [Path("gold")]:
            from sandbox.task_sets.extraction import extract_sql

            task_set.rewrite_answers(extract_sql)
        gate = Gate.of(fail_under, baseline, store, task_set)
        stored = store.task_sets.save(task_set)
        if sample:
            task_set.keep_sample(sample, seed)
        title = name or (pred or [tasks])[0].stem
        run = store.runs.create(title, stored.id, task_set, options, settings.data)
        task_files.introduce(task_set, run.profiles)
        outputs = Outputs(out, html, junit, as_json, with_solutions)
        raise typer.Exit(grade_and_report(settings, store, run, outputs, gate))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise BadInput(f"--option: {text} must be KEY=VALUE, such as column_order=false.")
    try:
        return key.replace("-", "_"), json.loads(value.lower())
    except (ValueError, RecursionError):
        return key.replace("-", "_"), value


def _options(**given: Any) -> Any:
    from sandbox.runs.options import RunOptions

    try:
        return RunOptions(**given)
    except ValidationError as error:
        raise BadInput(describe(error)) from None
