"""The wire protocol: its pydantic models, and the method table."""
