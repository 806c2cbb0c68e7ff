"""Calls to the hub that survive its restarts: one core with no I/O, and the clients on it."""
