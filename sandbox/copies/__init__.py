"""A worker's side of the pool: where a task's SQL runs."""
