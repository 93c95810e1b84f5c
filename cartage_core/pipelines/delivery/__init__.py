"""How records that have passed the steps reach a destination: written directly, loaded by dlt, or posted."""
