"""Finds the profiles by name: `strict`, and the `PROFILE` of each module under `benchmarks`."""

import importlib
import pkgutil
from functools import cache
from typing import Any


@cache
def declared(name: str) -> tuple[Any, ...]:
    """What the benchmarks' modules declare under that name. They are plug-ins: none is listed."""
    package = importlib.import_module("sandbox.benchmarks")
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    modules = [importlib.import_module(module.name) for module in found]
    return tuple(getattr(module, name) for module in modules if hasattr(module, name))


@cache
def profiles() -> dict[str, Any]:
    strict = importlib.import_module("sandbox.grading.strict_profile").PROFILE
    return {profile.name: profile for profile in (strict, *declared("PROFILE"))}


def profile_names(*, with_tests: bool) -> list[str]:
    """Those that can judge such a task. The first is the default."""
    if not with_tests:
        return [name for name, profile in profiles().items() if profile.compares]
    able = [profile for profile in profiles().values() if profile.takes_tests]
    return [
        profile.name for profile in sorted(able, key=lambda each: not each.is_default_for_tests)
    ]
