"""A task's Python: running it in a confined process, and the names that it sees there."""
