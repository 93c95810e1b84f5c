"""Bytes in a folder or on S3, files that are replaced all at once, and the login to SFTP."""
