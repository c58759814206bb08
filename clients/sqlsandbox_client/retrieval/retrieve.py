"""Ranks tables for each task, writes the rankings, and measures their recall."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from sqlsandbox_client.clients import Client
from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.files import read_json
from sqlsandbox_client.ranking import best_first, words_of
from sqlsandbox_client.retrieval import rankers
from sqlsandbox_client.shapes import Json

SEPARATOR = "#sep#"
"""Between a database and its table, as BEAVER writes them."""
RECALL_AT = (5, 15, 50)


def retrieve(
    client: Client,
    tasks: Sequence[Json],
    out: Path,
    *,
    table_list: Path | None,
    embedder: str | None,
    reranker: str | None,
    top: int,
) -> Iterator[tuple[str, dict[int, float]]]:
    """Yields each file's name with its recall at k, which is empty if no task names its tables."""
    tables = _listed_tables(table_list) if table_list else _served_tables(client, tasks)
    names, texts = list(tables), list(tables.values())
    questions = [task["question"] or "" for task in tasks]
    scores = (
        rankers.by_embeddings(embedder, questions, texts)
        if embedder
        else rankers.by_words(questions, texts)
    )
    rankings = []
    for task, own in zip(tasks, scores, strict=True):
        prefix = f"{task['db_id']}{SEPARATOR}".lower()
        rankings.append(
            [names[n] for n in best_first(own) if names[n].lower().startswith(prefix)][:top]
        )
        if not rankings[-1]:
            raise UsageError(f"No table is listed for the database {task['db_id']}.")
    out.mkdir(parents=True, exist_ok=True)
    yield _written(out / "retrieved_tables.json", tasks, rankings)
    if reranker:
        scores = rankers.by_reranker(
            reranker, questions, [[tables[n] for n in r] for r in rankings]
        )
        reranked = [
            [r[n] for n in best_first(own)] for r, own in zip(rankings, scores, strict=True)
        ]
        yield _written(out / "reranked_tables.json", tasks, reranked)


def bare_name(table: str) -> str:
    return table.rpartition(SEPARATOR)[2].lower()


def _text(table: str, columns: Sequence[str]) -> str:
    return f"{' '.join(words_of(table))}: {', '.join(' '.join(words_of(c)) for c in columns)}"


def _listed_tables(path: Path) -> dict[str, str]:
    try:
        return {
            f"{each['db_id']}{SEPARATOR}{each['table_name_original']}": _text(
                each["table_name_original"], each["column_names_original"]
            )
            for each in read_json(path).values()
        }
    except (AttributeError, KeyError, TypeError):
        fields = "db_id, table_name_original and column_names_original"
        raise UsageError(f"{path}: expected an object of tables, each with {fields}.") from None


def _served_tables(client: Client, tasks: Sequence[Json]) -> dict[str, str]:
    return {
        f"{db_id}{SEPARATOR}{table['name']}": _text(
            table["name"], [c["name"] for c in table["columns"]]
        )
        for dialect, db_id in dict.fromkeys((task["dialect"], task["db_id"]) for task in tasks)
        for table in client.schema(dialect, db_id, sample_rows=0)["tables"]
    }


def _written(
    path: Path, tasks: Sequence[Json], rankings: list[list[str]]
) -> tuple[str, dict[int, float]]:
    by_id = {str(task["id"]): ranking for task, ranking in zip(tasks, rankings, strict=True)}
    path.write_text(json.dumps(by_id, indent=1) + "\n")
    pairs = [
        (set(map(bare_name, wanted)), list(map(bare_name, ranking)))
        for task, ranking in zip(tasks, rankings, strict=True)
        if (wanted := (task["hints"] or {}).get("tables"))
    ]
    return path.name, {
        k: 100 * fmean(len(wanted.intersection(found[:k])) / len(wanted) for wanted, found in pairs)
        for k in (RECALL_AT if pairs else ())
    }
