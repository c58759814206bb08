"""From a task to its verdict: the life cycle, comparison and profiles."""
