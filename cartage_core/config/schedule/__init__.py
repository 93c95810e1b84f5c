"""When and how an orchestrator runs a pipeline or a data package."""
