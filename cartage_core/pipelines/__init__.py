"""The `cartage` workflow: check, plan, run, retry and report."""
