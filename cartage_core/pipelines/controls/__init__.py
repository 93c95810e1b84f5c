"""Control totals: what the rows of a source add up to, and what they must."""
