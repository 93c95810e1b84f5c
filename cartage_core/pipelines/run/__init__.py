"""One run of a pipeline into one destination, from its first check to what it saves."""
