"""The `sqlsandbox-client` command."""

import re
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from sqlsandbox_client.arguments import build_parser
from sqlsandbox_client.bundling import write_bundle
from sqlsandbox_client.clients import Client
from sqlsandbox_client.errors import SandboxError, ServiceUnavailable, UsageError
from sqlsandbox_client.files import read_json
from sqlsandbox_client.generation.events import EventLog
from sqlsandbox_client.generation.examples import read_examples
from sqlsandbox_client.generation.generate import Generation, write_predictions
from sqlsandbox_client.generation.judging import Judge
from sqlsandbox_client.generation.methods import METHODS
from sqlsandbox_client.generation.model import Model
from sqlsandbox_client.generation.question import Question
from sqlsandbox_client.generation.running import work_through
from sqlsandbox_client.generation.workbench import Options
from sqlsandbox_client.retrieval.retrieve import retrieve
from sqlsandbox_client.shapes import Json
from sqlsandbox_client.terminal import pip_command, say
from sqlsandbox_client.tools.bundles import BundleTools
from sqlsandbox_client.tools.databases import DatabaseTools

_MAX_CANDIDATES = 256
# These may differ when a run is resumed, since they change no prompt.
_FREE_TO_CHANGE = frozenset(
    "url base_url concurrency out grade limit sample seed solutions tasks max_tokens".split()
)


def main() -> None:
    asked = build_parser().parse_args()
    commands = {
        "generate": _generate,
        "judge": _judge,
        "retrieve": _retrieve,
        "bundle": _bundle,
        "mcp": _mcp,
    }
    try:
        with Client(asked.url) as client:
            sys.exit(commands[asked.command](client, asked))
    except (SandboxError, UsageError, OSError) as error:
        say(error, file=sys.stderr)
        sys.exit(1 if isinstance(error, ServiceUnavailable) else 2)
    except KeyboardInterrupt:
        sys.exit(130)


def _generate(client: Client, asked: Namespace) -> int:
    options = _options(asked)
    task_set_id, tasks = _tasks(client, asked, hints=bool(asked.hints))
    questions = [
        Question.of(t, evidence=not asked.no_evidence, hint_setting=asked.hints) for t in tasks
    ]
    if not any(question.text for question in questions):
        raise UsageError(f"{asked.tasks} has no questions to answer.")
    name = f"{asked.model} {asked.method}"
    out = _folder(asked, f"{asked.tasks.stem} {name}")
    # Not the task set's id, which changes when its solutions arrive.
    size = client.task_set(task_set_id)["size"]
    with closing(_log(out, asked, tasks=f"{asked.tasks.name}, {size} tasks")) as log:
        model = Model(asked.model, asked.base_url, asked.max_tokens, log)
        generation = Generation(client, model, log, METHODS[asked.method], options)
        answers = generation.answer_all(questions, asked.concurrency)
        sent, received = log.tokens()
    say(f"{len(answers):,} of {len(tasks):,} answered; {sent:,} tokens in, {received:,} out.")
    if answers:
        say(f"Predictions: {write_predictions(client, task_set_id, answers, out)}")
    if answers and asked.grade:
        answered = {answer["position"] for answer in answers}
        # Leaving out the tasks that failed would flatter the score.
        blanks = [
            {"position": q.position, "pred_sql": ""}
            for q in questions
            if q.position not in answered
        ]
        run = client.create_run(task_set_id, answers + blanks, name=name, answered_only=True)
        total = client.run(run["id"], wait=True)["summary"]["total"]
        percent = total["accuracy"]["percent"]
        say(f"Passed {total['passed']:,} of {total['answers']:,}: {percent:.2f}")
        say(f"Run {run['id']}: {client.url}/runs/{run['id']}")
    return int(len(answers) < len(questions))


def _options(asked: Namespace) -> Options:
    if not asked.examples and (asked.method == "few-shot" or asked.context == "queries"):
        raise UsageError("That needs --examples: a JSON file of questions with their SQL.")
    if asked.candidates > _MAX_CANDIDATES:
        raise UsageError(f"--candidates: a vote takes at most {_MAX_CANDIDATES}.")
    if asked.bundle and asked.method != "agent":
        raise UsageError("--bundle is for --method agent.")
    ranked = read_json(asked.tables) if asked.tables else {}
    if not (isinstance(ranked, dict) and all(isinstance(each, list) for each in ranked.values())):
        raise UsageError(f"{asked.tables}: expected an object from each task's id to its tables.")
    same = "context sample_rows reasoning temperature shots selection candidates max_turns bundle"
    return Options(
        **{name: getattr(asked, name) for name in same.split()},
        examples=read_examples(asked.examples) if asked.examples else (),
        retrieved={task: list(map(str, tables[: asked.top])) for task, tables in ranked.items()},
    )


def _judge(client: Client, asked: Namespace) -> int:
    run_id = client.run(asked.run)["id"]
    with closing(_log(_folder(asked, f"judge {run_id} {asked.model}"), asked)) as log:
        model = Model(asked.model, asked.base_url, asked.max_tokens, log)
        failed = work_through(dict(Judge(client, model, run_id).jobs()), model, asked.concurrency)
    for said in client.run(run_id)["summary"]["annotations"]:
        if said["author"] == asked.model:
            mean = said["mean_score"]
            figure = f"{said['approved']:,} approved" if mean is None else f"mean {100 * mean:.1f}"
            say(f"{said['topic']}, model-labelled: {figure} of {said['count']:,} answers")
    say(f"No score has changed. To review: {client.url}/runs/{run_id}/review")
    return int(failed > 0)


def _retrieve(client: Client, asked: Namespace) -> int:
    _, tasks = _tasks(client, asked, hints=True)
    how = {name: getattr(asked, name) for name in ("table_list", "embedder", "reranker", "top")}
    for name, recall in retrieve(client, tasks, asked.out, **how):
        say("  ".join([name, *(f"recall@{k} {percent:.1f}" for k, percent in recall.items())]))
    return 0


def _bundle(client: Client, asked: Namespace) -> int:
    tables = write_bundle(client, asked.dialect, asked.db_id, asked.out)
    say(f"Wrote {tables} tables to {asked.out}.")
    return 0


def _mcp(client: Client, asked: Namespace) -> int:
    try:
        from sqlsandbox_client.mcp_server import build_server
    except ImportError:
        raise UsageError(f"This command needs: {pip_command('mcp>=2,<3')}") from None
    if asked.bundle_only and not asked.bundle:
        raise UsageError("--bundle-only needs --bundle.")
    tools = [] if asked.bundle_only else DatabaseTools(client).all()
    tools += BundleTools(asked.bundle).all() if asked.bundle else []
    server = build_server(tools, asked.max_output)
    if asked.port:
        server.run("streamable-http", host="127.0.0.1", port=asked.port)
    else:
        server.run("stdio")
    return 0


def _tasks(client: Client, asked: Namespace, *, hints: bool) -> tuple[str, list[Json]]:
    fields = {"dialect": asked.dialect, "db_id": asked.db_id}
    task_set_id = client.create_task_set(asked.tasks, solutions=asked.solutions, **fields)["id"]
    tasks = client.tasks(task_set_id, hints=hints, sample=asked.sample, seed=asked.seed)
    return task_set_id, tasks[: asked.limit]


def _folder(asked: Namespace, default_name: str) -> Path:
    folder: Path = asked.out or Path(re.sub(r"[^\w.-]+", "-", default_name))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _log(folder: Path, asked: Namespace, **more: str) -> EventLog:
    settings = {
        name: str(value) for name, value in vars(asked).items() if name not in _FREE_TO_CHANGE
    }
    return EventLog(folder / "events.jsonl", settings | more)
