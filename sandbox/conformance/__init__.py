"""Checks that an engine, as it runs here, keeps the contract in `dialects.base`."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from dialects.errors import SqlError
from sandbox.conformance import (
    deadlines,
    doubts,
    inspection,
    isolation,
    statements,
    sweep,
    templates,
)
from sandbox.conformance.check import Check, Failed, Lacking
from sandbox.conformance.rig import Rig, open_rig
from sandbox.settings import Settings

__all__ = ["CHECKS", "Outcome", "open_rig", "run_check", "run_checks"]

CHECKS = tuple(
    member
    for module in (templates, statements, inspection, isolation, sweep, deadlines, doubts)
    for member in vars(module).values()
    if isinstance(member, Check)
)


class Outcome(NamedTuple):
    name: str
    status: Literal["passed", "failed", "lacking"]
    detail: str = ""


def run_checks(
    dialect_name: str, settings: Settings, lacking: Mapping[str, str] | None = None
) -> Iterator[Outcome]:
    """Start the engine and run every check. Raises `EngineUnavailable` and `LoadError`.

    `lacking` says why this server cannot serve a capability, or a single check, by its name.
    """
    names = {name for check in CHECKS for name in (check.name, *check.needs)}
    if unknown := sorted(set(lacking or ()) - names):
        raise ValueError(f"no capability or check is called {', '.join(unknown)}")
    with open_rig(dialect_name, settings) as rig:
        for check in CHECKS:
            yield run_check(check, rig, lacking)


def run_check(check: Check, rig: Rig, lacking: Mapping[str, str] | None = None) -> Outcome:
    for need in check.needs:
        if need in rig.probes.lacks:
            detail = f"{rig.dialect.title} lacks {need}: {rig.probes.lacks[need]}"
            return Outcome(check.name, "lacking", detail)
    for name in (*check.needs, check.name):
        if lacking and name in lacking:
            return Outcome(check.name, "lacking", f"this server lacks {name}: {lacking[name]}")
    try:
        check.run(rig)
    except Lacking as reason:
        return Outcome(check.name, "lacking", str(reason))
    except Failed as fault:
        return Outcome(check.name, "failed", str(fault))
    except Exception as error:
        what = f"{error.kind} error" if isinstance(error, SqlError) else type(error).__name__
        notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
        return Outcome(check.name, "failed", f"unexpected {what}: {error}{notes}")
    return Outcome(check.name, "passed")
