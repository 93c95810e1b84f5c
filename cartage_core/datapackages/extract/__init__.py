"""Fetch the files of a package from APIs, commands and mail."""
