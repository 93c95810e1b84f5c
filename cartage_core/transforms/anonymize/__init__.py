"""Replace personal data in columns with tokens and masks."""
