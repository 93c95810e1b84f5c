"""What one run leaves for the next: the checkpoint, the lock, the history and the hashes."""
