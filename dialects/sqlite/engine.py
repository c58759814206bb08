"""SQLite's templates and copies."""

import sqlite3

from dialects.files import FileEngine
from dialects.sqlite.loader import SQLiteLoader


class SQLiteEngine(FileEngine):
    version = f"SQLite {sqlite3.sqlite_version}"
    file_name = "database.sqlite"
    loader = SQLiteLoader
