"""A chat's prompts, from their acceptance to their answer."""
