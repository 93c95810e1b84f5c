"""Recognise what a file does not declare: its delimiter, and where its header is."""
