"""Helps a task's author: finds what is wrong with a task."""
