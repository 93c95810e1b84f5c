"""The `dpetl` workflow: discover, extract, transform and load."""
