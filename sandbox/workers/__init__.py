"""The front process's half of grading: the queue, the workers and second tries."""

from sandbox.workers.grader import Grader

__all__ = ["Grader"]
