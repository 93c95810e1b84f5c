"""Sources yield batches of records."""
