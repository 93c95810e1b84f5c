"""YAML with line numbers, the models it becomes, and the references inside it."""
