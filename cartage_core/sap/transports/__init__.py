"""Ways to reach a system. Each opens sessions that call functions."""
