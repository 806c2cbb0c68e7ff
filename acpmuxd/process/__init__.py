"""Runs agents and tasks as jobs that outlive the hub. See docs/process-files.md."""
