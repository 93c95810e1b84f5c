"""The SQL expressions of `where` and `derive`.

Handed to Polars whole, an expression could read files while it is parsed, wrap an integer around, turn a quotient into
a float, add two texts, and fail for all rows because of one. So it is parsed first, and computed a part at a time.
"""
