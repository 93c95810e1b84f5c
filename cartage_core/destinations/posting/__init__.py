"""What every destination that posts documents shares."""
