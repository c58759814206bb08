"""Benchmarks. Each gives ratios between things that were measured in the same run."""
