"""Works through many tasks at once, behind a progress bar."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from sqlsandbox_client.errors import RequestRefused, UsageError
from sqlsandbox_client.generation.model import Model, TaskFailed
from sqlsandbox_client.terminal import say

_BAR = 30
_NAMED = 5


def work_through(jobs: Mapping[str, Callable[[], None]], model: Model, concurrency: int) -> int:
    """`jobs` are by their tasks' names. Says why any failed, and returns how many did.

    However it ends, the calls that are under way finish, so that they are logged.
    """
    failures: defaultdict[str, list[str]] = defaultdict(list)
    pool = ThreadPoolExecutor(concurrency)
    try:
        futures = {pool.submit(_or_stop, job, model): name for name, job in jobs.items()}
        for done, future in enumerate(as_completed(futures), 1):
            try:
                future.result()
            except (TaskFailed, RequestRefused) as failure:
                failures[str(failure)].append(futures[future])
            _show_progress(done, len(jobs))
    except BaseException:
        model.stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    for cause, names in failures.items():
        report(names, cause)
    return sum(map(len, failures.values()))


def _or_stop(job: Callable[[], None], model: Model) -> None:
    """The thread that meets a refusal of the whole run stops it, before it takes another task."""
    try:
        job()
    except UsageError:
        model.stopping.set()
        raise


def report(names: Sequence[object], what: str) -> None:
    listed = ", ".join(map(str, names[:_NAMED])) + (", ..." if len(names) > _NAMED else "")
    say(f"{len(names)} task{'s' * (len(names) != 1)} ({listed}): {what}", file=sys.stderr)


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        bar = ("━" * (_BAR * done // total)).ljust(_BAR)
        print(f"\r{bar} {done:,}/{total:,}", end="\n" if done == total else "", file=sys.stderr)
