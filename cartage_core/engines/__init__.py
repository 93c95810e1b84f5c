"""Engines move batches from a source, through the steps, to a destination."""
