"""A chat's agent and its turns: what it reports, what it is told, and its lifecycle."""
