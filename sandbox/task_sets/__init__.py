"""Joins task files, solutions and answers."""
