"""The confined process in which one task's tests run, one after another."""

import builtins
import inspect
import io
import linecache
import pickle
import sys
import threading
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from functools import cache, partial
from typing import Any

from sandbox.confine.channel import Channel
from sandbox.testcases.assertions import NOTE, Assertions
from sandbox.testcases.names import given_names
from sandbox.testcases.proxies import Connection
from sandbox.testcases.quirks import Quirks
from sandbox.testcases.wire import to_owner

LONGEST_OUTPUT = 2**16
NO_FUNCTION = "it defines no function test_case"
NOT_CALLABLE = "its test_case does not take the four arguments"
NEVER_RUNS = "its test_case is async or a generator, and so would never run"
TASKS_FAULTS = (NO_FUNCTION, NOT_CALLABLE, NEVER_RUNS)
_FILE = "<test>"
_ROWS = "pred_query_result"


class _Output(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(LONGEST_OUTPUT - self.tell(), 0)])
        return len(text)

    def close(self) -> None:
        """It is read after the test."""


class _Names(dict[str, Any]):
    """A test's names. The prediction's rows may be many, so they are fetched when first needed."""

    def __init__(self, names: dict[str, Any], fetch_rows: Callable[[], Any]) -> None:
        super().__init__(names)
        self._fetch_rows = fetch_rows

    def __missing__(self, name: str) -> Any:
        if name != _ROWS:
            raise KeyError(name)
        return self.setdefault(name, self._fetch_rows())

    def __contains__(self, name: object) -> bool:
        return name == _ROWS or super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getattribute__(self, attribute: str) -> Any:
        if attribute in ("get", "keys", "values", "items", "copy", "pop"):
            self[_ROWS]
        return super().__getattribute__(attribute)


def serve(channel: Channel) -> None:
    turn = threading.Lock()

    def ask(*request: Any) -> Any:
        with turn:
            channel.send(to_owner(*request))
            answer = pickle.loads(channel.receive())
        if isinstance(answer, Exception):
            raise answer
        return answer

    quirks, arguments, conditions = pickle.loads(channel.receive())
    connection = Connection(ask, quirks)
    given, fetch_rows = given_names(ask, connection), cache(partial(ask, "pred_rows"))
    while True:
        source = pickle.loads(channel.receive())
        output = sys.stdout = sys.stderr = _Output()
        # A class body and `eval` pass over the globals' own look-up, and then try the built-ins.
        names = _Names({**given, "__builtins__": _Names(vars(builtins), fetch_rows)}, fetch_rows)
        status, message = _run(source, names, (*arguments, connection), conditions, quirks)
        turn.acquire()  # A thread that the test left behind must not speak in between.
        channel.send(to_owner("ended", status, message, output.getvalue()))
        turn.release()


def _run(
    source: str, names: dict[str, Any], arguments: tuple[Any, ...], conditions: Any, quirks: Quirks
) -> tuple[str, str | None]:
    linecache.cache[_FILE] = (len(source), None, source.splitlines(keepends=True), _FILE)
    assertions = Assertions()
    try:
        names |= {"__name__": "test_case", NOTE: assertions.note}
        exec(assertions.compile(source, _FILE), names)
        if not callable(test := dict.get(names, "test_case")):
            return "error", NO_FUNCTION
        signature = inspect.signature(test)
        parameters = signature.parameters.values()
        asks = any(p.name == "conditions" or p.kind is p.VAR_KEYWORD for p in parameters)
        more = {"conditions": conditions} if asks else {}
        if quirks.honest and not _fits(signature, arguments, more):
            return "error", NOT_CALLABLE
        returned = test(*arguments, **more)
        if quirks.honest and isinstance(returned, Awaitable | Generator | AsyncGenerator):
            return "error", NEVER_RUNS
        if quirks.honest and isinstance(returned, int) and not returned:
            return "failed", f"it returned {returned}"
    except AssertionError as failure:
        return "failed", _explained(failure, assertions)[:LONGEST_OUTPUT]
    except BaseException as error:
        return "error", f"{type(error).__name__}: {error}"[:LONGEST_OUTPUT].removesuffix(": ")
    return "passed", None


def _fits(signature: inspect.Signature, arguments: tuple[Any, ...], more: dict[str, Any]) -> bool:
    try:
        signature.bind(*arguments, **more)
    except TypeError:
        return False
    return True


def _explained(failure: AssertionError, assertions: Assertions) -> str:
    frames = [f for f in traceback.extract_tb(failure.__traceback__) if f.filename == _FILE]
    if not frames:
        return str(failure)
    said = str(failure) or f"line {frames[-1].lineno}: {frames[-1].line}"
    values = assertions.values_at(frames[-1].lineno or 0)
    # Beside the author's own words, a lone False or [] says nothing.
    is_telling = values and not (str(failure) and values in ("False", "None", "0", "[]", "()"))
    return f"{said} (assert {values})" if is_telling else said
