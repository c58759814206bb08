"""Finds the binaries that the local runtime runs: those in the home, or else the machine's."""

import glob
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from dialects.host import Program
from dialects.installing import pip_command
from sandbox.settings import Settings

PROGRAMS = "programs"
FINISHED = ".finished"
"""Written last by an install. It holds the folder's path, which is also built into the binaries."""
GET_INSTALLER = pip_command("py-rattler>=0.30")


@dataclass(frozen=True, slots=True)
class Installation:
    folder: Path
    description: str
    """The output of `--version`."""

    @property
    def version(self) -> str:
        found = re.search(r"(?<=\s)\d+(\.\d+)*", self.description)
        return found[0] if found else ""

    def is_version(self, wanted: str) -> bool:
        """16 stands for any 16.x, and 14.1 does not stand for 14.12."""
        return f"{self.version}.".startswith(f"{wanted}.")


def program_of(dialect: Dialect) -> Program:
    if dialect.recipe is None or dialect.recipe.program is None:
        raise EngineUnavailable(f"The local runtime cannot run {dialect.title}.")
    return dialect.recipe.program


def wanted_version(dialect: Dialect, settings: Settings) -> str:
    assert dialect.recipe is not None
    return settings.engine(dialect.name).version or dialect.recipe.version


def bin_setting(dialect: Dialect) -> str:
    return f"SQLSANDBOX_{dialect.name.upper()}_BIN"


def install_command(dialect: Dialect, version: str | None = None) -> str:
    command = f"sqlsandbox engines install {dialect.name}{f'@{version}' if version else ''}"
    return f"`{command}`" if find_spec("rattler") else f"`{GET_INSTALLER}`, then `{command}`"


def find_installation(dialect: Dialect, settings: Settings) -> Installation:
    """A version that is set must match. Otherwise the default is preferred, and any will do."""
    program, own = program_of(dialect), settings.engine(dialect.name)
    if own.bin:
        return _configured(dialect, own.bin, own.version)
    wanted, others = wanted_version(dialect, settings), []
    for found in chain(installed(dialect, settings.home), _usable(program, _on_machine(program))):
        if found.is_version(wanted):
            return found
        others.append(found)
    if others and not own.version:
        return others[0]
    what = f"{program.binary} {own.version}" if own.version else f"usable {program.binary}"
    versions = ", ".join(dict.fromkeys(found.version for found in others))
    raise EngineUnavailable(
        f"This machine has no {what}{f', only {versions}' if versions else ''}."
        f" Run {install_command(dialect, own.version)},"
        f" or set {bin_setting(dialect)} to its folder."
    )


def installed(dialect: Dialect, home: Path) -> Iterator[Installation]:
    """What `sqlsandbox engines install` has finished, newest first."""
    prefixes = _newest_first(glob.escape(str(home / PROGRAMS / dialect.name)) + "/*")
    return _usable(program_of(dialect), (each / "bin" for each in prefixes if _is_finished(each)))


def _is_finished(prefix: Path) -> bool:
    try:
        return (prefix / FINISHED).read_bytes() == bytes(prefix.resolve())
    except OSError:
        return False


def _configured(dialect: Dialect, folder: Path, version: str | None) -> Installation:
    program, setting = program_of(dialect), bin_setting(dialect)
    found = next(_usable(program, [folder]), None)
    if found and (version is None or found.is_version(version)):
        return found
    fault = f"{program.binary} {found.version}, not {version}" if found else None
    raise EngineUnavailable(
        f"{setting} is {folder}, which has {fault or f'no usable {program.binary}'}."
        f" Correct it, or unset it and run {install_command(dialect, version)}."
    )


def _on_machine(program: Program) -> Iterator[Path]:
    if on_path := shutil.which(program.binary):
        yield Path(on_path).parent
    for pattern in program.usual_folders:
        yield from _newest_first(pattern)


def _newest_first(pattern: str) -> list[Path]:
    found = glob.glob(pattern)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    found.sort(key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True)
    return list(map(Path, found))


def _usable(program: Program, folders: Iterable[Path]) -> Iterator[Installation]:
    for folder in folders:
        binary = folder if folder.is_file() else folder / program.binary
        try:
            description = _description(binary, binary.stat().st_ctime_ns)
        except (OSError, subprocess.SubprocessError):
            continue
        if description and program.accepts(description):
            yield Installation(binary.resolve().parent, description)


@cache
def _description(binary: Path, changed: int) -> str:
    return subprocess.check_output(
        [binary, "--version"], stderr=subprocess.DEVNULL, text=True, timeout=30, env={}
    ).strip()
