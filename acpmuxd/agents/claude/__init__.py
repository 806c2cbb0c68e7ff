"""The harness for Claude Code, which speaks stream-json."""
