"""opencode: its launch, and its quirks on the wire."""
