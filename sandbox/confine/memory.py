"""A limit on a process's memory, for systems that refuse or ignore the usual one, as macOS does."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

KERNEL_LIMITS_MEMORY = sys.platform == "linux"

_POLL_S = 0.05


def watch_memory(pid: int, more_bytes: int, end: Callable[[], object]) -> None:
    """Call `end` if the process comes to hold `more_bytes` beyond what it holds now."""
    import psutil

    def watch(process: psutil.Process, limit: int) -> None:
        with suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if process.memory_info().rss > limit:
                    end()
                    return
                time.sleep(_POLL_S)

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        arguments = (process, process.memory_info().rss + more_bytes)
        threading.Thread(target=watch, args=arguments, name="memory", daemon=True).start()
