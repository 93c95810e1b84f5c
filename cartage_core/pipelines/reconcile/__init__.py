"""`reconcile`: the source set against the ledger, and what is loaded set against the system."""
