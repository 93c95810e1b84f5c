"""What each `cartage` command does, apart from running: one file for each."""
