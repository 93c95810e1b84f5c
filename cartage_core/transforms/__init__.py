"""The steps between a source and a destination."""
