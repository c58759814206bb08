"""Judges what an answer does to the schema: by the catalog, and then by probes."""
