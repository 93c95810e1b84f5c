"""`dpetl init`: the draft of a descriptor for a folder of raw files. No cell's value reaches it, or any message."""
