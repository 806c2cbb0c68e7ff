"""The agents: how each is launched, and the translators between their protocols and the hub."""
