"""A simulated SAP system, in this process or behind HTTP."""
