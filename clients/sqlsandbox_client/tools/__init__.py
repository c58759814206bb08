"""Tools for a model. A tool's docstring is what the model reads."""
