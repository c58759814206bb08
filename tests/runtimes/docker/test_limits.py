"""Daemons that cannot set every limit. The daemon here is a fake."""

from unittest.mock import MagicMock

import pytest

import dialects
from dialects.errors import EngineUnavailable
from sandbox.runtimes.docker import containers
from sandbox.runtimes.docker.requirements import check_requirements
from sandbox.settings import EngineSettings


@pytest.mark.parametrize(("can", "asked"), [(True, 2 * 10**9), (False, None)])
def test_only_a_daemon_that_limits_cpu_is_asked_to(can, asked):
    client = MagicMock()
    client.info.return_value = {"CpuCfsQuota": can}
    containers.create(client, MagicMock(), "main", MagicMock(), (), memory_mb=64, cpus=2)
    assert client.containers.create.call_args.kwargs["nano_cpus"] == asked


def test_a_daemon_that_ignores_limits_is_not_used():
    machine = {"MemTotal": 2**33, "MemoryLimit": False, "PidsLimit": False}
    with pytest.raises(EngineUnavailable, match="memory or processes"):
        check_requirements(dialects.get("postgresql"), EngineSettings(), machine)
