"""Unknown fields that are one typing slip away from a known one. Others are ignored."""

from collections.abc import Collection, Iterable
from functools import cache, lru_cache

from pydantic import AliasChoices, BaseModel

from sandbox.files.record import fold

_WITHOUT_EFFECT = ("id", "clean_up_sql", "external_data", "question")
"""Fields that seldom change a verdict."""
_SHORTEST = 5
"""A shorter name is one slip away from ordinary words."""
_LONGEST = 100


def misspelling(model: type[BaseModel], given: Collection[str]) -> str | None:
    """A message, if one of the names seems meant for a field of the model that is absent."""
    known = _fields_by_name(model)
    for name in given:
        if name not in known and isinstance(name, str) and len(name) < _LONGEST:
            for meant in _near(model, name):
                if not any(known.get(other) == known[meant] for other in given):
                    return f"{name}: unknown field; did you mean {meant}?"
    return None


def spellings(model: type[BaseModel], field: str) -> tuple[str, ...]:
    """Every name that the model accepts for one of its fields."""
    alias = model.model_fields[field].validation_alias
    return tuple(map(str, alias.choices)) if isinstance(alias, AliasChoices) else (field,)


def as_spelt_by(model: type[BaseModel], given: Iterable[str]) -> list[str]:
    """The names, as a file may have them in any case and spacing, in the model's spelling."""
    folded = _names_by_folded(model)
    return [folded.get(fold(name), name) for name in given]


@cache
def _fields_by_name(model: type[BaseModel]) -> dict[str, str]:
    return {name: field for field in model.model_fields for name in spellings(model, field)}


@cache
def _names_by_folded(model: type[BaseModel]) -> dict[str, str]:
    return {fold(name): name for name in _fields_by_name(model)}


@lru_cache(maxsize=1024)
def _near(model: type[BaseModel], name: str) -> tuple[str, ...]:
    return tuple(
        known
        for known, field in _fields_by_name(model).items()
        if field not in _WITHOUT_EFFECT and _is_slip(name, known)
    )


def _is_slip(typed: str, meant: str) -> bool:
    """Apart from case and separators, at most one letter added, lost, changed or swapped."""
    typed, meant = fold(typed), fold(meant)
    if len(meant) < _SHORTEST:
        return typed == meant
    same = next((n for n, letter in enumerate(meant) if typed[n : n + 1] != letter), len(meant))
    a, b = typed[same:], meant[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1:2] + b[:1] + b[2:]
