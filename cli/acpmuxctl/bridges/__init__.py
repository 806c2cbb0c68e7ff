"""Servers on stdin and stdout that stand in for the hub, and hide its restarts."""
