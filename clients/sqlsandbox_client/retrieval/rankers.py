"""Three ways to score tables against questions."""

from collections.abc import Sequence
from typing import Any

from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.ranking import Bm25
from sqlsandbox_client.terminal import pip_command

Scores = list[list[float]]
"""For each question, each table's."""


def by_words(questions: Sequence[str], tables: Sequence[str]) -> Scores:
    return list(map(Bm25(tables).scores, questions))


def by_embeddings(model_name: str, questions: Sequence[str], tables: Sequence[str]) -> Scores:
    model = _load("SentenceTransformer", model_name)
    asked, known = (
        model.encode(list(texts), normalize_embeddings=True) for texts in (questions, tables)
    )
    return list((asked @ known.T).tolist())


def by_reranker(
    model_name: str, questions: Sequence[str], candidates: Sequence[list[str]]
) -> Scores:
    """Each question has candidates of its own."""
    model = _load("CrossEncoder", model_name)
    return [
        list(model.predict([(question, table) for table in tables]).tolist())
        for question, tables in zip(questions, candidates, strict=True)
    ]


def _load(kind: str, name: str) -> Any:
    try:
        import sentence_transformers
    except ImportError:
        raise UsageError(f"A model needs: {pip_command('sentence-transformers')}") from None
    try:
        return getattr(sentence_transformers, kind)(name)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from None
