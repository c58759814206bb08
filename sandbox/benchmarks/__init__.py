"""Other people's files, read as tasks and answers."""
