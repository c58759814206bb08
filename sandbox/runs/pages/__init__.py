"""Pages, for the service and for a file. Everything that users wrote is escaped."""
