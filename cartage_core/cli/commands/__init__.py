"""The arguments of each command, and the library call that they lead to."""
