"""Copies tables into any engine, with SQLAlchemy writing the DDL."""
