"""Every dialect that runs here passes every check."""

from contextlib import ExitStack

import pytest

from sandbox.conformance import CHECKS, open_rig, run_check


@pytest.fixture(scope="module")
def rig_of(settings):
    rigs = {}
    with ExitStack() as stack:

        def rig_of(dialect):
            if dialect not in rigs:
                rigs[dialect] = stack.enter_context(open_rig(dialect, settings))
            return rigs[dialect]

        yield rig_of


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_conformance(dialect, check, rig_of):
    outcome = run_check(check, rig_of(dialect))
    if outcome.status == "lacking" and not check.name.startswith("no-statement"):
        pytest.skip(outcome.detail)
    assert outcome.status == "passed", outcome.detail
