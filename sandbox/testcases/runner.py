"""The owner's side: runs each test in the confined process, and serves its calls."""

import atexit
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, Protocol

from dialects.errors import SqlError
from sandbox.confine.channel import MessageTooLarge
from sandbox.confine.forkserver import Child, ForkServer
from sandbox.testcases.child import LONGEST_OUTPUT
from sandbox.testcases.quirks import Quirks
from sandbox.testcases.wire import from_test, to_test

_PRELOADED = ("json", "datetime", "decimal", "math", "random", "statistics", "time", "_strptime")
_LARGEST_MESSAGE = 16 * 2**20


class Services(Protocol):
    """What a test may ask for. `SqlError` and `HelperFault` are raised inside the test."""

    deadline: float

    def query(self, sql: str, as_dict: bool) -> Any: ...

    def cursor(self, sql: str, parameters: Any, autocommit: bool) -> Any: ...

    def end_transaction(self, commit: bool) -> None: ...

    def ex_base(self, first: list[str], second: list[str], ordered: bool, as_dict: bool) -> int: ...

    def is_cheaper(self, old: list[str], new: list[str]) -> int: ...


class HelperFault(Exception):
    """A helper raised, as its original would have. The argument is that built-in exception."""


class Ending(NamedTuple):
    status: Literal["passed", "failed", "error", "timeout"]
    message: str | None = None
    output: str = ""


@dataclass(frozen=True)
class Scene:
    """What all of a task's tests are given."""

    quirks: Quirks
    first: Sequence[str]
    second: Sequence[str]
    db_name: str
    conditions: dict[str, Any]
    pred_query_result: Any


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


_SIGNATURES = {
    "query": (_is(str), _is(bool)),
    "cursor": (_is(str), _is(list, dict, type(None)), _is(bool)),
    "end_transaction": (_is(bool),),
    "ex_base": (_is_texts, _is_texts, _is(bool), _is(bool)),
    "is_cheaper": (_is_texts, _is_texts),
}


@cache
def _fork_server() -> ForkServer:
    server = ForkServer("sandbox.testcases.child:serve", preload=_PRELOADED)
    atexit.register(server.close)
    return server


class TestProcess:
    """One task's. If a test ends the process, the next test gets a new one."""

    __test__ = False  # not for pytest to collect

    def __init__(self, scene: Scene, services: Services, memory_bytes: int) -> None:
        arguments = list(scene.first), list(scene.second), scene.db_name
        self._opening = scene.quirks, arguments, scene.conditions
        self._pred_rows = scene.pred_query_result
        self._services = services
        self._memory_bytes = memory_bytes
        self._child: Child | None = None

    def run(self, source: str, timeout_s: float) -> Ending:
        fresh = self._child is None
        child = self._child = self._child or _fork_server().spawn(memory_bytes=self._memory_bytes)
        deadline = self._services.deadline = time.monotonic() + timeout_s
        try:
            if fresh:
                child.channel.send(to_test(self._opening), deadline)
            child.channel.send(to_test(source), deadline)
            return self._converse(child, deadline)
        except TimeoutError:
            ending = Ending("timeout", f"it ran for more than {timeout_s:.3g} s")
        except EOFError:
            ending = Ending("error", f"its process ended, with status {child.kill()}")
        except (MessageTooLarge, _Garbled) as error:
            ending = Ending("error", f"it sent {error}")
        self.close()
        return ending

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _converse(self, child: Child, deadline: float) -> Ending:
        while time.monotonic() < deadline:
            try:
                request = from_test(child.channel.receive(deadline, _LARGEST_MESSAGE))
            except ValueError:
                raise _Garbled from None
            match request:
                case ["ended", "passed" | "failed" | "error" as status, str() | None, str()]:
                    message, output = request[2:]
                    return Ending(
                        status, message and message[:LONGEST_OUTPUT], output[:LONGEST_OUTPUT]
                    )
                case ["pred_rows"]:
                    child.channel.send(to_test(self._pred_rows), deadline)
                case [str() as name, *arguments] if name in _SIGNATURES:
                    child.channel.send(to_test(self._answer(name, arguments)), deadline)
                case _:
                    raise _Garbled
        raise TimeoutError

    def _answer(self, name: str, arguments: list[Any]) -> Any:
        checks = _SIGNATURES[name]
        if len(checks) != len(arguments) or not all(map(_holds, checks, arguments)):
            return SqlError("other", "SQL must be a string, and parameters a sequence or a mapping")
        try:
            return getattr(self._services, name)(*arguments)
        except SqlError as error:
            return SqlError(error.kind, error.message, error.code)
        except HelperFault as fault:
            return fault.args[0]


def _holds(check: Callable[[Any], bool], value: Any) -> bool:
    return check(value)


class _Garbled(Exception):
    def __str__(self) -> str:
        return "a message that is not part of the protocol"
