"""From a benchmark's questions to a graded run, through any OpenAI-compatible endpoint."""
