"""`cartage profile`: what is in a file, or in a pipeline's source."""
