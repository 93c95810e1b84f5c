"""Arguments in, one library call, rendering, exit code out."""
