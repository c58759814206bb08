"""Routes and HTTP errors; no SQL, no grading rules."""
