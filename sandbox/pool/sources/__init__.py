"""What templates are built from: finding a database's files, and feeding them to a loader."""

from sandbox.pool.sources.index import SourceIndex, UnknownDatabase
from sandbox.pool.sources.source import Source
from sandbox.pool.sources.uploads import InvalidUpload

__all__ = ["InvalidUpload", "Source", "SourceIndex", "UnknownDatabase"]
