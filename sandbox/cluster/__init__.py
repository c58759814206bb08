"""The same grading, spread over a Ray cluster."""

from dialects.errors import EngineUnavailable
from dialects.installing import pip_command
from sandbox.settings import Settings
from sandbox.workers.grader import Grader


def grader_for(settings: Settings) -> Grader:
    if not settings.ray:
        return Grader(settings)
    try:
        from sandbox.cluster.grader import ClusterGrader
    except ImportError:
        raise EngineUnavailable(f"--ray needs: {pip_command('ray')}") from None
    return ClusterGrader(settings)
