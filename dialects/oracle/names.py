"""The names that Oracle's own image gives."""

ROOT_OF_FREE = "FREE"
