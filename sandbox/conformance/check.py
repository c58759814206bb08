"""What a check is, and how it fails."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from dialects.errors import SqlError
from dialects.probes import Capability

if TYPE_CHECKING:
    from sandbox.conformance.rig import Rig

T = TypeVar("T")


class Failed(Exception):
    """The engine broke the contract."""


class Lacking(Exception):
    """The check cannot be made here. The message says why."""


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    needs: tuple[Capability, ...]
    run: Callable[["Rig"], None]


def check(*needs: Capability) -> Callable[[Callable[["Rig"], None]], Check]:
    return lambda run: Check(run.__name__.replace("_", "-"), needs, run)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Failed(fault)


def expect(what: str, actual: object, expected: object) -> None:
    require(actual == expected, f"{what}: expected {expected!r:.200}, got {actual!r:.200}")


def refusal(what: str, call: Callable[..., object], *arguments: object) -> SqlError:
    try:
        call(*arguments)
    except SqlError as error:
        return error
    raise Failed(f"{what} should have failed")


def given(probe: T | None, name: str) -> T:
    """A missing probe is a failure, or its check would pass by doing nothing."""
    if not probe:
        raise Failed(f"the dialect's probes give no `{name}`, and do not say that it lacks them")
    return probe
