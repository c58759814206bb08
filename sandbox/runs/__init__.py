"""Whole benchmarks: grading them, keeping the verdicts, and summing them up."""
