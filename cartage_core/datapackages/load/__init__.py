"""Publish a package in one commit, on GitHub or in the current git repository."""
