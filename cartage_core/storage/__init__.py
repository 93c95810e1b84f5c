"""Bytes at a path, local or on S3."""
