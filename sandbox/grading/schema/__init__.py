"""Judges what an answer does to the schema: by the catalog, and where that is not enough, by probes."""
