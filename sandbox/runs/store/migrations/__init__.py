"""Alembic's scripts. The store applies them itself when it is opened."""
