"""The order in which a folder's scripts and tables must load."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath
from typing import NamedTuple

from dialects.scanning import Syntax
from sandbox.sources.formats import TABLES, Format
from sandbox.sources.outline import Outline, outline_of
from sandbox.sources.parts import Part
from sandbox.sources.scripts import Scripts

_NUMBERED = re.compile(r"[Vv]?\d")
_TEARDOWN = re.compile(r"(?<![a-z])(?:drop|delete|uninstall|teardown)(?![a-z])", re.I)
_UNDOES_ALL = re.compile(r"(?<![a-z])(?:uninstall|teardown)(?![a-z])", re.I)

_Graph = dict[Part, set[Part]]


class Step(NamedTuple):
    part: Part
    postponed: frozenset[int] = frozenset()
    """Lines that add foreign keys, to be run once everything else has loaded."""


def in_order(scripts: Scripts, syntax: Syntax, note: Callable[[str], None]) -> list[Step]:
    parts = sorted(scripts.outermost(), key=_natural)
    names = [PurePosixPath(part.name).name for part in parts]
    has_tables = any(part.format in TABLES for part in parts)
    if len(parts) == 1 or (all(map(_NUMBERED.match, names)) and not has_tables):
        return [Step(part) for part in parts]
    outlines = {part: _outline(part, scripts, syntax) for part in parts}
    outlines, last = _without_housekeeping(outlines, note)
    # Rows from CSV files come in no useful order, even within a table.
    postpone = has_tables or _has_cycle(_needs(outlines, postpone=False))
    waiting = sorted(outlines, key=lambda part: _stage(outlines[part]))
    needs = _needs(outlines, postpone=postpone)
    steps, done = [], set[Part]()
    while waiting:
        part = next((part for part in waiting if needs[part] <= done), waiting[0])
        waiting.remove(part)
        done.add(part)
        references = outlines[part].references if postpone else ()
        steps.append(Step(part, frozenset(n for each in references for n in each.lines or ())))
    return [*steps, *map(Step, last)]


def _natural(part: Part) -> list[str]:
    return [p.zfill(30) if p.isdigit() else p for p in re.split(r"(\d+)", part.name.lower())]


def _outline(part: Part, scripts: Scripts, syntax: Syntax) -> Outline:
    own, *included = (
        outline_of(scripts.open(each), syntax)
        if each.format is Format.SCRIPT
        else Outline(fills={each.stem.lower()})
        for each in (part, *scripts.included_by(part))
    )
    for other in included:
        own.absorb(other)
    return own


def _without_housekeeping(
    outlines: dict[Part, Outline], note: Callable[[str], None]
) -> tuple[dict[Part, Outline], list[Part]]:
    """Also returns the scripts that only weed out rows, which must wait for those rows."""
    kept = {part: each for part, each in outlines.items() if not _is_housekeeping(part, each)}
    if not kept:
        return outlines, []
    filled, last = {table for each in kept.values() for table in each.fills}, []
    for part, outline in outlines.items():
        if part in kept or outline.includes_others:
            continue
        # MySQL's safe mode has people write a WHERE even to empty every table.
        empties_all = filled <= outline.trims
        if outline.trims and not (outline.destroys or empties_all or _UNDOES_ALL.search(part.stem)):
            last.append(part)
            note(f"{part.name} was run after the other files, since it deletes some of their rows.")
        else:
            cause = "since it seems to undo the other files; rename it if it should be"
            note(f"{part.name} was not run, {cause}.")
    return kept, last


def _is_housekeeping(part: Part, outline: Outline) -> bool:
    """An installer that only calls the other scripts, or a script that is named for removing."""
    if outline.fills or outline.creates or outline.references:
        return False
    return outline.includes_others or bool(_TEARDOWN.search(part.stem))


def _stage(outline: Outline) -> int:
    """Types, tables, rows, and last what would slow the rows down or fire on them."""
    if outline.created("table"):
        return 1
    if outline.created("trigger", "procedure", "function", "view"):
        return 3
    if outline.fills:
        return 2
    return 0 if outline.creates else 3


def _needs(outlines: Mapping[Part, Outline], *, postpone: bool) -> _Graph:
    creators: dict[str, Part] = {}
    definers: dict[str, Part] = {}
    fillers, parents = defaultdict[str, set[Part]](set), defaultdict[str, set[str]](set)
    graph: _Graph = {}
    binding = {
        part: [each for each in outline.references if not (postpone and each.lines)]
        for part, outline in outlines.items()
    }
    for part, outline in reversed(list(outlines.items())):
        creators |= dict.fromkeys(outline.created("table", "view"), part)
        definers |= dict.fromkeys(outline.created("type", "domain", "function"), part)
        for table in outline.fills:
            fillers[table].add(part)
        for reference in binding[part]:
            parents[reference.table].add(reference.parent)
    for part, outline in outlines.items():
        tables = outline.uses | outline.fills | {each.parent for each in binding[part]}
        needed = {creators[table] for table in tables if table in creators}
        needed |= {definers[word] for word in outline.words & definers.keys()}
        needed |= {f for table in outline.fills for p in parents[table] for f in fillers[p]}
        graph[part] = needed - {part}
    return graph


def _has_cycle(graph: _Graph) -> bool:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
