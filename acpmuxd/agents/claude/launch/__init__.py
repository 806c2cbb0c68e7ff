"""What is decided before Claude Code starts: its command line, trust and transcript."""
