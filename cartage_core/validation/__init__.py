"""Table Schema checks over columns."""
