"""Feeds the rules, commits what they decide, and publishes it."""
