"""The terminal UI. Only `acpmuxctl attach` imports it."""
