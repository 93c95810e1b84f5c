"""`cartage new`: the draft of a pipeline for one file."""
