"""The command line. It uses argparse, so that the client depends on httpx alone."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from sqlsandbox_client import __version__
from sqlsandbox_client.generation.methods import METHODS


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="sqlsandbox-client", description="Clients of a sqlsandbox service."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, *groups in (
        ("generate", "Answer a benchmark's questions with a model.", _tasks, _model, _generate),
        ("judge", "Store a model's opinions on a run's answers.", _model, _judge),
        ("retrieve", "Rank the tables that each question needs.", _tasks, _retrieve),
        ("bundle", "Write a database as a knowledge bundle.", _bundle),
        ("mcp", "Serve tools for a model over MCP.", _mcp),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--url", help="the service's; by default SQLSANDBOX_URL")
        for add_group in groups:
            add_group(command)
    return parser


def _tasks(command: ArgumentParser) -> None:
    add = command.add_argument
    add("tasks", type=Path, help="a benchmark's task file")
    add("--dialect", help="by default, the file's own")
    add("--db-id", help="for tasks that name no database")
    add("--solutions", type=Path, help="gold SQL and tests, for the service alone")
    add("--limit", type=_positive, help="only the first so many tasks")
    add("--sample", type=_positive, help="only so many tasks, in proportion")
    add("--seed", type=int, default=0, help="which sample")


def _model(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--model", required=True)
    add("--base-url", help="an OpenAI-compatible endpoint; by default OPENAI_BASE_URL")
    add("--max-tokens", type=_positive, help="for each reply")
    add("--concurrency", type=_positive, default=8)
    add("--out", type=Path, help="the folder for the event log; the same one resumes")


def _generate(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--method", choices=METHODS, default="direct")
    add("--grade", action="store_true", help="also grade the answers as a run")
    add("--temperature", type=float)
    add("--reasoning", action="store_true", help="ask for a chain of thought")
    add("--context", choices=("schema", "descriptions", "queries"), default="schema")
    add("--sample-rows", type=int, default=3, help="to show of each table")
    add("--no-evidence", action="store_true", help="leave out BIRD's evidence")
    add("--hints", type=int, choices=(0, 1, 2), default=0, help="BEAVER's setting")
    add("--tables", type=Path, help="a ranking from `retrieve`")
    add("--top", type=_positive, default=15, help="how many of the ranked tables to show")
    add("--examples", type=Path, help="solved questions, for few-shot and --context queries")
    add("--shots", type=_positive, default=3)
    add("--selection", choices=("similar", "fixed"), default="similar")
    add("--candidates", type=_positive, default=5, help="for vote")
    add("--max-turns", type=_positive, default=12, help="for agent")
    add("--bundle", type=Path, help="for agent: a bundle, or a folder of them by db_id")


def _judge(command: ArgumentParser) -> None:
    command.add_argument("run", help="a run's id")


def _retrieve(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--table-list",
        type=Path,
        help="BEAVER's dev_tables.json; by default, the service's schemas",
    )
    add("--embedder", help="a sentence-transformers model; by default, BM25")
    add("--reranker", help="a cross-encoder, to order the retrieved tables again")
    add("--top", type=_positive, default=50)
    add("--out", type=Path, default=Path())


def _bundle(command: ArgumentParser) -> None:
    command.add_argument("db_id")
    command.add_argument("--dialect", default="sqlite")
    command.add_argument("--out", type=Path, required=True, help="a new or empty folder")


def _mcp(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--port", type=_positive, help="serve HTTP on this loopback port, instead of stdio")
    add("--bundle", type=Path, help="also serve this knowledge bundle")
    add("--bundle-only", action="store_true", help="hide the schema and SQL tools")
    add("--max-output", type=_positive, default=12_000, help="characters that a tool may return")
