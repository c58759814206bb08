"""What a freshly forked child gives up before it runs anything."""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

from sandbox.confine.support import has_landlock, has_seccomp

_OPEN_FILES = 256
_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_M_ARENA_MAX = -8


class Walls:
    """Prepared once in the fork server; `enter` is all that a child pays for."""

    def __init__(self, packages: Iterable[str]) -> None:
        self.server = os.getpid()
        self._files = None
        self._syscalls = None
        if has_landlock():
            from sandbox.confine.files import FileRules

            self._files = FileRules(packages)
        if has_seccomp():
            from sandbox.confine.syscalls import compiled_filter

            self._syscalls = compiled_filter()
        self._inherited_bytes = 0
        if sys.platform == "linux":
            libc = ctypes.CDLL(None, use_errno=True)
            self._prctl, self._capset = libc.prctl, libc.capset
            self._prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
            self._own_capabilities = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
            self._no_capabilities = (ctypes.c_uint32 * 6)()
            if hasattr(libc, "mallopt"):
                # Or each thread would reserve 64 MB of the address space that is being limited.
                libc.mallopt(_M_ARENA_MAX, 1)
            pages = int(Path("/proc/self/statm").read_text().split()[0])
            self._inherited_bytes = pages * resource.getpagesize()

    def enter(self, memory_bytes: int, folder: str | None, file_bytes: int | None) -> None:
        if folder is not None:
            os.chdir(folder)
        if self._files is not None:
            self._files.enforce(folder)
        _limit(resource.RLIMIT_CORE, 0)
        _limit(resource.RLIMIT_NOFILE, _OPEN_FILES)
        if folder is None or file_bytes is not None:
            _limit(resource.RLIMIT_FSIZE, file_bytes or 0)
        if sys.platform == "linux":
            _limit(resource.RLIMIT_AS, self._inherited_bytes + memory_bytes)
            self._drop_privileges()
        else:
            _limit(resource.RLIMIT_NPROC, 0)  # Its owner watches its memory.
        if self._syscalls is not None:
            self._syscalls.load()

    def _drop_privileges(self) -> None:
        failed = (
            self._prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            or self._capset(self._own_capabilities, self._no_capabilities)
            or self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        )
        if failed:
            raise OSError(ctypes.get_errno(), "cannot drop privileges")
        if os.getppid() != self.server:
            raise OSError("the fork server has gone")


def _limit(kind: int, value: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)
    resource.setrlimit(kind, (value, value))
