"""SQLAlchemy has no DuckDB dialect, but PostgreSQL's DDL serves if every name is quoted."""

from sqlalchemy.dialects.postgresql.base import PGDialect, PGIdentifierPreparer


class _AlwaysQuoting(PGIdentifierPreparer):
    def _requires_quotes(self, value: str) -> bool:
        return True  # DuckDB reserves more words, and ignores case even inside quotes


class DuckDBDialect(PGDialect):
    preparer = _AlwaysQuoting
