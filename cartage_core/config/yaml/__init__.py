"""YAML and JSON files with their line numbers, and the models that they become."""
