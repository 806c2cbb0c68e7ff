"""Gemini CLI: its launch, its settings and policy rules, and its quirks."""
