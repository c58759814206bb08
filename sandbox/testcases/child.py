"""The confined process in which one task's tests run, one after another."""

import inspect
import io
import linecache
import pickle
import sys
import threading
import traceback
from typing import Any

from sandbox.confine.channel import Channel
from sandbox.testcases.names import given_names
from sandbox.testcases.proxies import Connection
from sandbox.testcases.wire import to_owner

LONGEST_OUTPUT = 2**16
_FILE = "<test>"


class _Output(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(LONGEST_OUTPUT - self.tell(), 0)])
        return len(text)

    def close(self) -> None:
        """It is read after the test."""


def serve(channel: Channel) -> None:
    turn = threading.Lock()

    def ask(*request: Any) -> Any:
        with turn:
            channel.send(to_owner(*request))
            answer = pickle.loads(channel.receive())
        if isinstance(answer, Exception):
            raise answer
        return answer

    quirks, arguments, conditions, pred_query_result = pickle.loads(channel.receive())
    connection = Connection(ask, quirks)
    names = {**given_names(ask, connection), "pred_query_result": pred_query_result}
    while True:
        source = pickle.loads(channel.receive())
        output = sys.stdout = sys.stderr = _Output()
        status, message = _run(source, dict(names), (*arguments, connection), conditions)
        turn.acquire()  # A thread that the test left behind must not speak in between.
        channel.send(to_owner("ended", status, message, output.getvalue()))
        turn.release()


def _run(
    source: str, names: dict[str, Any], arguments: tuple[Any, ...], conditions: Any
) -> tuple[str, str | None]:
    linecache.cache[_FILE] = (len(source), None, source.splitlines(keepends=True), _FILE)
    try:
        names["__name__"] = "test_case"
        exec(compile(source, _FILE, "exec"), names)
        if not callable(test := names.get("test_case")):
            return "error", "it defines no function test_case"
        parameters = inspect.signature(test).parameters
        if "conditions" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            test(*arguments, conditions=conditions)
        else:
            test(*arguments)
    except AssertionError as failure:
        return "failed", (str(failure) or _failing_line(failure))[:LONGEST_OUTPUT]
    except BaseException as error:
        return "error", f"{type(error).__name__}: {error}"[:LONGEST_OUTPUT].removesuffix(": ")
    return "passed", None


def _failing_line(failure: AssertionError) -> str:
    frames = [f for f in traceback.extract_tb(failure.__traceback__) if f.filename == _FILE]
    return f"line {frames[-1].lineno}: {frames[-1].line}" if frames else ""
