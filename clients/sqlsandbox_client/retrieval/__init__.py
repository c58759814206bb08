"""Finds the tables that a question needs, in a schema too large to show whole."""
