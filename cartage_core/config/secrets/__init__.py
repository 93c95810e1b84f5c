"""References to secrets and variables, and keeping their values out of all output."""
