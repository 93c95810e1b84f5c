"""Rename, anonymize, validate and write the resources of a package."""
