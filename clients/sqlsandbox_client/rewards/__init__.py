"""Reward functions. The modules `verl`, `verl_agent`, `trl` and `inspect` each fit their host."""
