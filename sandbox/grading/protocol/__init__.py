"""BIRD-CRITIC's protocol: what the helpers do with a task's connection, under each profile."""
