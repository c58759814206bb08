"""`sqlsandbox doctor`."""

import os
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from sandbox.cli.common import FAILED, Data, RuntimeFlag, dialect_name, load_settings, option, out
from sandbox.settings import Settings

_STYLES = {"ok": "green", "limited": "yellow", "missing": "yellow", "broken": "bold red"}


def doctor(
    data: Data = None,
    runtime: RuntimeFlag = None,
    conformance: Annotated[
        str | None,
        option(
            "--conformance",
            "Start this dialect's engine, and check that it keeps the contract.",
            parser=dialect_name,
            metavar="DIALECT",
        ),
    ] = None,
) -> None:
    """Show what this machine can run, and how to get the rest."""
    settings = load_settings(data=data, runtime=runtime)
    if conformance:
        from sandbox.cli.conformance import show_conformance

        raise typer.Exit(0 if show_conformance(conformance, settings) else FAILED)
    findings = _findings(settings)
    table = Table("", "", "", box=None, show_header=False)
    for subject, status, detail in findings:
        table.add_row(subject, Text(status, _STYLES[status]), detail)
    out.print(table)
    raise typer.Exit(FAILED if any(status == "broken" for _, status, _ in findings) else 0)


def _findings(settings: Settings) -> list[tuple[str, str, str]]:
    import dialects
    from sandbox.confine.support import why_unconfined
    from sandbox.pool.listing import list_engines
    from sandbox.sources import SourceIndex

    findings = []
    for engine in list_engines(settings, {}):
        title = dialects.get(engine.dialect).title
        if engine.status == "missing":
            findings.append((title, "missing", engine.detail))
        else:
            note = _version_note(engine.dialect, settings) if engine.runtime == "local" else ""
            findings.append((title, "ok", f"{engine.runtime}: {engine.detail}{note}"))
    if reason := why_unconfined():
        findings.append(("Test cases", "limited", f"not confined, so on loopback only: {reason}"))
    else:
        findings.append(("Test cases", "ok", "confined by Landlock, seccomp and rlimits"))
    home = settings.home
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        findings.append(("Home", "ok", str(home)))
    else:
        findings.append(("Home", "broken", f"cannot write to {home}; set SQLSANDBOX_HOME"))
    if settings.data:
        count = len(SourceIndex(settings.data, home / "uploads").all())
        findings.append(("Data", "ok" if count else "missing", f"{count} databases"))
    return findings


def _version_note(name: str, settings: Settings) -> str:
    import dialects
    from sandbox.runtimes.local_search import find_installation, install_command, wanted_version

    dialect = dialects.get(name)
    wanted = wanted_version(dialect, settings)
    if find_installation(dialect, settings).is_version(wanted):
        return ""
    return f". For the benchmarks' version, {wanted}, run {install_command(dialect)}."
