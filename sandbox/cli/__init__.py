"""Commands and terminal output; no grading rules."""
