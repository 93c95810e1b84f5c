"""The project's own steps. Pipelines name them as transforms.<module>:<function>."""
