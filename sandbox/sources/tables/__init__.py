"""Copies tables into any engine."""
