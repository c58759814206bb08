"""The same grading, spread over a Ray cluster."""

from dialects.errors import EngineUnavailable
from sandbox.settings import Settings
from sandbox.workers import Grader


def grader_for(settings: Settings) -> Grader:
    if not settings.ray:
        return Grader(settings)
    try:
        from sandbox.cluster.grader import ClusterGrader
    except ImportError:
        raise EngineUnavailable("--ray needs: pip install 'sqlsandbox[ray]'") from None
    return ClusterGrader(settings)
