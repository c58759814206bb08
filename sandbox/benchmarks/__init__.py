"""One module a benchmark. Each declares its files as `FORMAT`, and its rules as `PROFILE`."""
