"""Connections, identity and request handlers."""
