"""Engines in containers that the service starts, confines and removes."""

from sandbox.runtimes.docker.host import DockerHost

__all__ = ["DockerHost"]
