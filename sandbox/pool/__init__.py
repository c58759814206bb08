"""Templates and their copies: build, lend, check, reset, reap."""
