"""opencode: its launch and its quirks."""
