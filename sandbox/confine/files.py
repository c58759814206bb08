"""The files that a child may open, enforced by Landlock."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from landlockpy import AccessFS, Ruleset

_THIRD_PARTY = ("site-packages", "dist-packages")
_SYSTEM_DATA = ("/etc/ld.so.cache", "/etc/localtime", "/usr/share/zoneinfo", "/dev/urandom")
# An embedded engine may insist on reading its memory limit.
_OWN_LIMITS = ("/proc/self/cgroup", "/sys/fs/cgroup")
_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
_WRITE = (
    AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER
)


class FileRules:
    """Worked out once in the fork server, so that a child only has to enforce them."""

    def __init__(self, packages: Iterable[str]) -> None:
        library = Path(os.__file__).parent
        readable = {
            *(path for path in library.iterdir() if path.name not in _THIRD_PARTY),
            *_shared_libraries(),
            *_package_files(packages),
            *map(Path, _SYSTEM_DATA),
        }
        self._grants = [
            (str(path), _READ if path.is_dir() else AccessFS.READ_FILE) for path in readable
        ]
        self._grants.append((str(library), AccessFS.READ_DIR))
        self._grants.append((os.devnull, AccessFS.READ_FILE | AccessFS.WRITE_FILE))
        self._read_only = self._ruleset()

    def enforce(self, folder: str | None) -> None:
        ruleset = self._read_only
        if folder is not None:
            ruleset = self._ruleset()
            ruleset.allow_path(folder, _READ | _WRITE)
            for path in _OWN_LIMITS:
                with contextlib.suppress(OSError):
                    ruleset.allow_path(path, AccessFS.READ_FILE)
        ruleset.restrict()
        ruleset.close()
        # Every child inherits this one; whoever held it could widen it for the next.
        self._read_only.close()

    def _ruleset(self) -> Ruleset:
        ruleset = Ruleset()
        for path, access in self._grants:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, access)
        return ruleset


def _shared_libraries() -> Iterator[Path]:
    """Where the standard library's extension modules, and what they link to, are found."""
    mapped = (
        line.split(maxsplit=5)[-1]
        for line in Path("/proc/self/maps").read_text().split("\n")
        if line
    )
    folders = {Path(path).parent for path in mapped if Path(path).name.startswith(("libc.", "ld-"))}
    folders.add(Path(sys.base_prefix, "lib"))
    folders.update(Path(entry) for entry in sys.path if entry.endswith("lib-dynload"))
    for folder in folders:
        if any(folder.glob("python*")):
            yield from folder.glob("*.so*")
        else:
            yield folder


def _package_files(names: Iterable[str]) -> Iterator[Path]:
    for name in names:
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.submodule_search_locations:
            yield from map(Path, spec.submodule_search_locations)
        elif spec is not None and spec.origin:
            yield Path(spec.origin)
