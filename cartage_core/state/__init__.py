"""What one run leaves for the next: checkpoints, the lock, the ledger and rejects."""
