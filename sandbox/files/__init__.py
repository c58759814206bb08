"""Text, JSON, CSV and Parquet files as records."""
