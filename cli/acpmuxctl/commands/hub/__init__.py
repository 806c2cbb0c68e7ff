"""The commands for the hub itself: running, installing, checking and showing it."""
