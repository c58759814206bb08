"""Installs conda-forge's build of an engine in the home. Needs the extra `engines`."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler import exceptions

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from sandbox.runtimes.conda_settings import CHANNEL, read_conda_settings
from sandbox.runtimes.local_search import FINISHED, PROGRAMS, Installation, installed, program_of

Report = Callable[[int, int], None]
"""Takes the packages that are in place, and how many there are."""

_FAILURES = (
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.InvalidChannelError,
    exceptions.IoError,
    exceptions.SolverError,
)


def install(dialect: Dialect, version: str, home: Path, report: Report) -> Installation:
    """Does nothing if that version is there. An install that is cut off keeps its downloads."""

    def present() -> Installation | None:
        return next((each for each in installed(dialect, home) if each.is_version(version)), None)

    if found := present():
        return found
    with _turn(home / PROGRAMS) as folder:
        if found := present():  # Another process has just installed it.
            return found
        try:
            prefix = asyncio.run(_fetch(dialect, version, folder, report))
        except _FAILURES as error:
            cause = " ".join(str(error).split())
            raise EngineUnavailable(
                f"Cannot install {dialect.title} {version} from {CHANNEL}: {cause}"
            ) from None
        (prefix / FINISHED).write_bytes(bytes(prefix))
        shutil.rmtree(folder / "downloads", ignore_errors=True)
    if found := present():
        return found
    raise EngineUnavailable(f"{CHANNEL}'s {dialect.title} {version} does not run on this machine.")


@contextmanager
def _turn(folder: Path) -> Iterator[Path]:
    # Root's servers run as another user, who must be able to read all of this.
    umask = os.umask(0o022)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder.resolve()
    finally:
        os.umask(umask)


async def _fetch(dialect: Dialect, version: str, folder: Path, report: Report) -> Path:
    names, downloads = program_of(dialect).packages, folder / "downloads"
    channel, config = read_conda_settings()
    client = rattler.Client.from_config(config)
    records = await rattler.solve(
        [channel],
        [f"{name}={version}" for name in names],
        gateway=rattler.Gateway.from_config(config, downloads / "index", client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    exact = next(each.version for each in records if each.name.normalized == names[0])
    prefix = folder / dialect.name / str(exact)
    shutil.rmtree(prefix, ignore_errors=True)  # What an earlier try left may be half linked.
    # Its other methods do nothing, by design; mypy takes them for abstract.
    counter = _Counter(len(records), report)  # type: ignore[abstract]
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        client=client,
        config=config,
        execute_link_scripts=False,
        reporter=counter,
    )
    return prefix


class _Counter(rattler.InstallerReporter):
    def __init__(self, total: int, report: Report) -> None:
        self._done = 0
        self._total = total
        self._report = report
        report(0, total)

    def on_link_complete(self, index: int) -> None:
        self._done += 1
        self._report(self._done, self._total)
