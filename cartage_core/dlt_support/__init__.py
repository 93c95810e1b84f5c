"""Every use of dlt's internals: what its public API does not offer."""
