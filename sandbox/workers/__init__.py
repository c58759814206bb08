"""The queue, the worker processes and second tries."""
