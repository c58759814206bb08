"""Where an engine runs: in a container, as a local process, on an external server or embedded."""
