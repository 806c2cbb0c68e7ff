"""Codex through codex-acp: its launch, its hook, and its quirks."""
