"""Finds the formats of task files."""

from functools import cache

from sandbox.benchmarks.base import Format
from sandbox.files.record import Record
from sandbox.grading.registry import declared


@cache
def formats() -> dict[str, Format]:
    found = sorted((*declared("FORMAT"), Format()), key=lambda each: -each.precedence)
    return {each.name: each for each in found}


def recognise(record: Record, profile: str | None = None) -> Format:
    for each in formats().values():
        if each.profile == profile and each.shares_shape(record):
            return each
    return next(each for each in formats().values() if each.recognises(record))
