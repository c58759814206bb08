"""What templates are built from: finding a database's files, and feeding them to a loader."""

from sandbox.sources.index import SourceIndex, UnknownDatabase
from sandbox.sources.source import DatabaseSource
from sandbox.sources.uploads import InvalidUpload

__all__ = ["DatabaseSource", "InvalidUpload", "SourceIndex", "UnknownDatabase"]
