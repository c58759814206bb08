"""Multi-turn episodes: a model tries SQL in a sandbox, and then answers."""

from sqlsandbox_client.episodes.drivers import AsyncEpisode, Episode
from sqlsandbox_client.episodes.play import Step

__all__ = ["AsyncEpisode", "Episode", "Step"]
