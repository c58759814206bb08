"""Reward functions. The modules `verl`, `trl` and `inspect` each fit their host."""
