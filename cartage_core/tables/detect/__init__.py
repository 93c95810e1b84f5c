"""Recognise what a file does not declare: what it holds, its delimiter, and where its header is."""
