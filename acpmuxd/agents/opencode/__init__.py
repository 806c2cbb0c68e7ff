"""opencode: its launch, the hub's plugin for it, and its quirks."""
